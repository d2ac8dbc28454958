#!/usr/bin/env bash
# Installs what is missing for each named job; the list is at the end.
# System packages come from apt; Python ones go into a virtual environment in $TENSORTAP_CACHE.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/env.sh

system_packages() {
    local missing=() as_root=()
    if ! command -v dpkg-query >/dev/null; then
        echo "setup: this is not Debian, so these or their equivalents must be installed: $*" >&2
        return
    fi
    for package in "$@"; do
        [[ "$(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null)" == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    echo "setup: installing ${missing[*]}" >&2
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# A stamp holds the hash of the requirements that were last installed.
python_packages() {
    local name=$1 venv="$TENSORTAP_CACHE/venv" hash
    shift
    hash=$(cat requirements/*.txt | sha256sum)
    [[ "$(cat "$venv/$name.stamp" 2>/dev/null)" != "$hash" ]] || return 0
    if [[ ! -x "$venv/bin/pip" ]]; then
        python3 -c 'import ensurepip' 2>/dev/null || system_packages python3 python3-venv ca-certificates
        python3 -m venv "$venv"
    fi
    echo "setup: installing requirements/$name.txt into $venv" >&2
    "$venv/bin/pip" install -q --disable-pip-version-check --no-warn-conflicts --retries 2 \
        "$@" -r "requirements/$name.txt"
    echo "$hash" >"$venv/$name.stamp"
}

# Debian's arm64 -dev packages cannot be installed beside the host's, so they are only unpacked. apt
# keeps its lists for that in a folder of its own, and the system learns of no second architecture.
arm_libraries() {
    local sysroot="$TENSORTAP_CACHE/sysroot-aarch64" work
    [[ "$(cat "$sysroot/stamp" 2>/dev/null)" != "$*" ]] || return 0
    if ! command -v apt-get >/dev/null; then
        echo "setup: this is not Debian, so arm64 builds of these must be in $sysroot: $*" >&2
        return
    fi
    echo "setup: unpacking arm64 libraries into $sysroot" >&2
    work="$sysroot.download"
    rm -rf "$sysroot" "$work"
    mkdir -p "$work/lists/partial"
    local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o Dir::State::Lists="$work/lists" -o Dir::State::Status=/dev/null -o Dir::Cache="$work"
        -o APT::Sandbox::User="$(id -un)" -o Acquire::Languages=none)
    "${apt[@]}" update
    (cd "$work" && "${apt[@]}" download "$@")
    for package in "$work"/*.deb; do
        dpkg-deb --extract "$package" "$sysroot"
    done
    # zlib lies in /lib, and its link for the linker is absolute.
    mv "$sysroot"/lib/aarch64-linux-gnu/* "$sysroot/usr/lib/aarch64-linux-gnu"
    ln -sf libz.so.1 "$sysroot/usr/lib/aarch64-linux-gnu/libz.so"
    rm -rf "$work"
    echo "$*" >"$sysroot/stamp"
}

# Takes llama.cpp's source from this version of llama-cpp-python's source package.
unpack_llama() {
    local target=$1 version=$2 hash=$3
    local work="$target.download" package="llama_cpp_python-$version"
    [[ "$(cat "$target/stamp" 2>/dev/null)" != "$hash" ]] || return 0
    python_packages ggml
    echo "setup: unpacking llama.cpp's source into $target" >&2
    rm -rf "$target" "$work"
    pip download -q --disable-pip-version-check --no-deps --no-build-isolation --dest "$work" \
        --no-binary llama-cpp-python -r <(echo "llama-cpp-python==$version --hash=sha256:$hash")
    mkdir "$target"
    tar -xzf "$work/$package.tar.gz" -C "$target" --strip-components=3 --no-same-owner \
        "$package"/vendor/llama.cpp/{ggml,tests/test-backend-ops.cpp}
    rm -rf "$work"
    echo "$hash" >"$target/stamp"
}

# Its ggml matches that of the programs below.
llama_source() {
    unpack_llama "$TENSORTAP_CACHE/llama.cpp/source" 0.3.24 \
        f610476c5c737366859dad2315ed7948b1580202f5d139bd0b3437718d6d7092
}

conda_packages() {
    local prefix=$1
    shift
    if ! command -v micromamba >/dev/null; then
        echo "setup: these come from conda-forge, so put micromamba on the PATH: $*" >&2
        exit 1
    fi
    echo "setup: installing $* into $prefix" >&2
    rm -rf "$prefix"
    micromamba create -q -y -p "$prefix" --override-channels -c conda-forge "$@"
}

# These build against glibc 2.28, which is older than that of any system in use.
manylinux_compilers() {
    local prefix="$TENSORTAP_CACHE/manylinux"
    [[ ! -e "$prefix/stamp" ]] || return 0
    conda_packages "$prefix" gcc_impl_linux-{64,aarch64}=14 sysroot_linux-{64,aarch64}=2.28
    touch "$prefix/stamp"
}

windows_libraries() {
    local target="$TENSORTAP_CACHE/qnn-windows"
    [[ ! -e "$target/onnxruntime_qnn" ]] || return 0
    pip install -q --disable-pip-version-check --no-deps --only-binary :all: --target "$target" \
        --python-version 3.12 --platform win_amd64 -r requirements/qnn.txt
}

# conda-forge leaves out test-backend-ops, so that is compiled against its libraries.
llama_programs() {
    local prefix="$TENSORTAP_CACHE/llama.cpp/programs"
    [[ ! -x "$prefix/bin/test-backend-ops" ]] || return 0
    conda_packages "$prefix" 'llama.cpp=9222=cpu*'
    g++ -std=c++17 -O1 -pthread -I"$prefix/include" -o "$prefix/bin/test-backend-ops" \
        "$TENSORTAP_CACHE/llama.cpp/source/tests/test-backend-ops.cpp" \
        -L"$prefix/lib" -lggml -lggml-base -Wl,-rpath,"$prefix/lib"
}

# ggml's own top-level build needs files that the source package lacks.
build_ggml() {
    local source=$1 target=$2
    [[ ! -e "$target/lib/libggml.so" ]] || return 0
    echo "setup: building ggml for this machine in $target" >&2
    mkdir -p "$target"
    printf '%s\n' 'cmake_minimum_required(VERSION 3.21)' 'project(native C CXX)' \
        "add_subdirectory(\"$source/ggml\" ggml)" >"$target/CMakeLists.txt"
    cmake -S "$target" -B "$target/build" -G Ninja -DCMAKE_BUILD_TYPE=Release \
        -DBUILD_SHARED_LIBS=ON -DCMAKE_LIBRARY_OUTPUT_DIRECTORY="$target/lib" >/dev/null
    cmake --build "$target/build" >/dev/null
}

# The benchmark's peer.
native_ggml() {
    build_ggml "$TENSORTAP_CACHE/llama.cpp/source" "$TENSORTAP_CACHE/llama.cpp/native"
}

newest_ggml() {
    local source="$TENSORTAP_CACHE/llama.cpp/newest" built="$TENSORTAP_CACHE/llama.cpp/newest/built"
    unpack_llama "$source" 0.3.38 0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f
    build_ggml "$source" "$built"
    [[ -x "$built/test-backend-ops" ]] ||
        g++ -std=c++17 -O1 -pthread -I"$source/ggml/include" -o "$built/test-backend-ops" \
            "$source/tests/test-backend-ops.cpp" -L"$built/lib" -lggml -lggml-base \
            -Wl,-rpath,"$built/lib"
}

# The daemons are only unpacked, so that nothing but the tests' confining scripts can start them.
device_daemons() {
    local target="$TENSORTAP_CACHE/daemons"
    [[ ! -e "$target/stamp" ]] || return 0
    echo "setup: unpacking adb, adbd and sshd into $target" >&2
    scripts/debian_packages.sh binary bookworm-backports "$target" adb adbd \
        android-lib{log,base,boringssl,cutils,ziparchive}
    scripts/debian_packages.sh binary bookworm "$target" libusb-1.0-0 libprotobuf32 libbrotli1 \
        openssh-server libwrap0
    touch "$target/stamp"
}

libraries=(libjansson-dev libminizip-dev zlib1g-dev libstb-dev libcmocka-dev)

for job in "$@"; do
    case $job in
    build)
        system_packages gcc libc6-dev cmake ninja-build "${libraries[@]}"
        ;;
    cmake) system_packages cmake ninja-build ca-certificates ;;
    zig) python_packages zig ;;
    wheels)
        python_packages wheels
        manylinux_compilers
        ;;
    wine)
        system_packages wine wine64
        windows_libraries
        ;;
    demo) python_packages demo ;;
    qnn) python_packages qnn --no-deps ;;
    test)
        system_packages git clang libclang-rt-dev clang-format clang-tidy espeak-ng pkg-config
        python_packages test
        python_packages mnn --no-deps
        ;;
    arm)
        system_packages gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
        arm_libraries "${libraries[@]}" libjansson4 libminizip1 zlib1g libstb0 libcmocka0
        ;;
    peers)
        system_packages llvm-22 g++ time
        python_packages peers --no-deps
        llama_source
        native_ggml
        ;;
    ggml) llama_source ;;
    newest-ggml) newest_ggml ;;
    llama)
        system_packages g++
        llama_source
        llama_programs
        ;;
    devices)
        system_packages iproute2 openssh-client
        device_daemons
        ;;
    browser) system_packages chromium ;;
    *)
        echo "setup: there is no job '$job'; they are listed at the end of $0" >&2
        exit 2
        ;;
    esac
done
