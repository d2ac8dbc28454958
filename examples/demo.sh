#!/usr/bin/env bash
# Runs a sentence through MiniLM on the CPU and on Qualcomm's HTP emulator, dumps every tensor, and
# checks each layer. Then it finds, fixes and reports a real fault of HTP's in a small network.
# Whatever cannot be had is left out, and named at the end.
set -euo pipefail
cd "$(dirname "$0")/.."

out=${1:-build/demo}
left_out=()
mkdir -p "$out"

tensortap() {
    printf '\n$ tensortap %s\n' "$*"
    build/release/bin/tensortap "$@"
}

# For a command whose job here is to find something wrong, which is exit status 1.
expect_mismatch() {
    local status=0
    "$@" || status=$?
    ((status == 1)) || { echo "demo: expected exit status 1, not $status" >&2 && return 1; }
}

show_fault() {
    local target=(examples/spectrometer --backend qnn --soc SM8650 --no-workarounds)
    printf '\nHTP gets this network wrong, unless tensortap works round the fault.\n'
    tensortap test examples/spectrometer --backend qnn --soc SM8650 --max-error 1e-2
    expect_mismatch tensortap test "${target[@]}" --max-error 1e-2
    expect_mismatch tensortap debug "${target[@]}" -o "$out/report"
    tensortap test "${target[@]}" --max-error 1e-2 --overrides "$out/report/fix.json"
    printf '\nOpen %s in a browser for the whole report.\n' "$out/report/report.html"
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
    show_fault
else
    tensortap debug "${model[@]}"
    left_out+=("the HTP emulator, whose library is not usable here; 'tensortap doctor' says why.")
    left_out+=("finding and fixing HTP's fault in examples/spectrometer, which needs the emulator.")
fi

for item in "${left_out[@]}"; do
    printf '\nLeft out: %s\n' "$item"
done
