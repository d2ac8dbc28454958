"""Other runtimes, each in its fastest FP32 configuration and in a process of its own."""

import sys

# No usage reports. OpenVINO falls back to a stub when its telemetry package cannot be imported.
# MNN's reporting lives in MNN.tools, which must never be imported. `bench` sees to ONNX Runtime's.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
