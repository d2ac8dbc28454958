#!/usr/bin/env bash
# Runs a sentence through MiniLM on the CPU and on Qualcomm's HTP emulator, dumps every tensor, and
# prints each layer's error. Whatever cannot be had is left out, and named at the end.
set -euo pipefail
cd "$(dirname "$0")/.."

out=${1:-build/demo}
left_out=()
mkdir -p "$out"

tensortap() {
    printf '\n$ tensortap %s\n' "$*"
    build/release/bin/tensortap "$@"
}

echo "This downloads Xenova/all-MiniLM-L6-v2, and Qualcomm's libraries under Qualcomm's licence."
source scripts/env.sh
if scripts/setup.sh demo &&
    python examples/fetch_minilm.py "$out" "The harbour master counted the boats after the storm."; then
    model=("$out/model.onnx" -i "$out/sentence.npz")
else
    model=(examples/small_cnn.onnx)
    left_out+=("MiniLM, which could not be downloaded; the bundled ${model[0]} ran instead.")
fi
scripts/setup.sh qnn || true
source scripts/env.sh

tensortap run "${model[@]}" --dump-intermediate-outputs --dump-dir "$out/cpu"
if [[ $(build/release/bin/tensortap doctor --json) == *'"found": true'* ]]; then
    npu=(--backend qnn --soc SM8650 --no-fallback)
    tensortap run "${model[@]}" "${npu[@]}" --dump-intermediate-outputs --dump-dir "$out/qnn"
    tensortap debug "${model[@]}" "${npu[@]}"
else
    tensortap debug "${model[@]}"
    left_out+=("the HTP emulator, whose library is not usable here; 'tensortap doctor' says why.")
fi

for item in "${left_out[@]}"; do
    printf '\nLeft out: %s\n' "$item"
done
