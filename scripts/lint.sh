#!/usr/bin/env bash
# Checks the format and the static analysis of every source file. Needs a configured release build.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/env.sh

c_files() {
    find include src cli worker tests examples bench -name "$1" -print0
}

c_files '*.[ch]' | xargs -0 clang-format --dry-run --Werror
ruff format --check --quiet
ruff check --quiet
mypy
python scripts/check_includes.py
c_files '*.c' | xargs -0 -n 4 -P "$(nproc)" clang-tidy -p build/release --quiet 2>&1 |
    sed '/warnings\? generated/d'
