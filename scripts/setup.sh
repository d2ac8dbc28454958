#!/usr/bin/env bash
# Installs what is missing for each named job: build, demo, qnn, test, peers or browser.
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

for job in "$@"; do
    case $job in
    build)
        system_packages gcc libc6-dev cmake ninja-build pkg-config libnanopb-dev libpthreadpool-dev \
            libjansson-dev libminizip-dev zlib1g-dev libstb-dev libcmocka-dev
        ;;
    demo) python_packages demo ;;
    qnn) python_packages qnn --no-deps ;;
    test)
        system_packages git clang-format clang-tidy espeak-ng
        python_packages test
        ;;
    peers) python_packages peers --no-deps ;;
    browser) system_packages chromium ;;
    *)
        echo "setup: there is no job '$job'; choose build, demo, qnn, test, peers or browser" >&2
        exit 2
        ;;
    esac
done
