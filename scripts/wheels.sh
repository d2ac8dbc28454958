#!/usr/bin/env bash
# Builds manylinux wheels for aarch64 and x86-64 into build/wheels. Each holds the workers that an
# Arm device needs, and Android's too if `make android` has been run.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/env.sh

out=$PWD/build/wheels
workers="static=$PWD/build/static/bin/tensortap-worker"
[[ ! -e build/android/bin/tensortap-worker ]] ||
    workers+=";android=$PWD/build/android/bin/tensortap-worker"
rm -rf "$out"

for processor in aarch64 x86_64; do
    tools=$TENSORTAP_CACHE/manylinux/bin/$processor-conda-linux-gnu
    CC=$tools-gcc _PYTHON_HOST_PLATFORM=linux-$processor \
        pip wheel -q --disable-pip-version-check --no-deps --no-build-isolation -w "$out/plain" . \
        -Cbuild-dir="build/manylinux-$processor" \
        -Ccmake.define.CMAKE_SYSTEM_NAME=Linux -Ccmake.define.CMAKE_SYSTEM_PROCESSOR="$processor" \
        -Ccmake.define.TENSORTAP_DEVICE_WORKERS="$workers"
    auditwheel repair -w "$out" "$out"/plain/*"$processor.whl" 2>/dev/null
    workers+=";aarch64=$PWD/build/manylinux-aarch64/bin/tensortap-worker"
done
rm -r "$out/plain"
ls "$out"/*.whl
