#!/usr/bin/env bash
# Runs zig, with GCC's spelling of Arm's -march turned into its own.
source "$(dirname "$0")/env.sh"
export ZIG_GLOBAL_CACHE_DIR="$TENSORTAP_CACHE/zig" ZIG_LOCAL_CACHE_DIR="$TENSORTAP_CACHE/zig"
words=()
for word in "$@"; do
    if [[ $word == -march=armv8.2-a* ]]; then
        word=-mcpu=generic+v8_2a${word#-march=armv8.2-a}
        word=${word/+fp16/+fullfp16}
    fi
    words+=("$word")
done
[[ $1 != cc ]] || words+=(-g0)
exec "$TENSORTAP_CACHE"/venv/lib/python*/site-packages/ziglang/zig "${words[@]}"
