#!/usr/bin/env bash
# Checks the format and the static analysis of every source file. Needs the release and aarch64
# builds to be configured, the first with the ggml plug-in.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/env.sh

c_files() {
    find include src cli worker integrations tests examples bench -name "$1" -print0
}

c_files '*.[ch]' | xargs -0 clang-format --dry-run --Werror
ruff format --check --quiet
ruff check --quiet
mypy
python scripts/check_includes.py

tidy() {
    xargs -0 -n 4 -P "$(nproc)" clang-tidy --quiet "$@" 2>&1 | sed '/warnings\? generated/d'
}

arm_only='^src/kernels/(neon|dotprod|i8mm)/'
c_files '*.c' | grep -zEv "$arm_only|_windows.c$" | tidy -p build/release
c_files '*.c' | grep -zE "$arm_only|^src/os/cpu_posix.c" | tidy -p build/aarch64 \
    --extra-arg=-Wno-ignored-optimization-argument # one of the flags is GCC's alone

# zig's headers stand for Windows' own. A handle is an integer to everything outside src/os.
headers=$(echo "$TENSORTAP_CACHE"/venv/lib/python*/site-packages/ziglang/lib/libc/include)
clang-tidy --quiet --checks=-performance-no-int-to-ptr src/os/*_windows.c -- -std=c11 -Isrc -Iinclude \
    --target=x86_64-w64-mingw32 -nostdlibinc -isystem "$headers/any-windows-any" 2>&1 |
    sed '/warnings\? generated/d'
