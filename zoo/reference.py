"""The session that defines the expected outputs."""

from pathlib import Path

import onnx
import onnxruntime as ort

OPSET = 17


def reference(path: Path) -> ort.InferenceSession:
    model = onnx.load(path)
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":  # lets MatMulNBits round its activations
                attribute.i = 0
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
