"""Benchmarks. They report ratios to a peer in the same run, and never pass or fail on a time."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when onnxruntime is first imported
