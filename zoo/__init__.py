"""Real models with inputs and expected outputs, for the tests and the benchmarks.

Each becomes a case folder in the cache, never in the repository. Expected outputs come from ONNX
Runtime's CPU provider with optimisations off.
"""

import os

# Both libraries report usage by default, and read these variables when first imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
