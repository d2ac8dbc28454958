"""Where the native files are."""

import importlib.util
import os
from pathlib import Path

PROGRAM = Path(__file__).parent / "bin/tensortap"
LIBRARY = Path(__file__).parent / "lib/libtensortap-tools.so.0"


def packaged_qnn() -> str | None:
    """The folder of Qualcomm's wheel, unless the environment names other libraries."""
    if os.environ.get("TENSORTAP_QNN_PATH") or os.environ.get("QNN_SDK_ROOT"):
        return None
    # Importing it would start ONNX Runtime.
    package = importlib.util.find_spec("onnxruntime_qnn")
    return next(iter(package.submodule_search_locations or ()), None) if package else None
