# Source this, in bash, to use what scripts/setup.sh has installed.

export TENSORTAP_CACHE="${TENSORTAP_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tensortap}"
export PATH="$TENSORTAP_CACHE/venv/bin:$PATH"

# These libraries report usage unless told not to.
export ORT_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_TELEMETRY=1

for folder in "$TENSORTAP_CACHE"/venv/lib/python*/site-packages/onnxruntime_qnn; do
    if [[ -z "${TENSORTAP_QNN_PATH:-}${QNN_SDK_ROOT:-}" && -d "$folder" ]]; then
        export TENSORTAP_QNN_PATH="$folder"
    fi
done
unset folder
