"""Writes small_cnn.onnx, the example that the demo runs when it cannot download anything."""

from pathlib import Path

import numpy as np
import onnx

GRAPH = """
    <ir_version: 8, opset_import: ["": 17]>
    small_cnn (float[1,3,16,16] image) => (float[1,4] classes) {
        edges = Conv <pads = [1,1,1,1]> (image, w0)
        features = Relu(edges)
        pooled = MaxPool <kernel_shape = [2,2], strides = [2,2]> (features)
        mixed = Conv <pads = [1,1,1,1]> (pooled, w1)
        summed = Add(mixed, pooled)
        block = Relu(summed)
        averaged = GlobalAveragePool(block)
        flat = Flatten(averaged)
        logits = MatMul(flat, w2)
        classes = Softmax(logits)
    }
"""


def build() -> onnx.ModelProto:
    """Its weights are seeded random numbers."""
    model = onnx.parser.parse_model(GRAPH)
    random = np.random.default_rng(0)
    for index, shape in enumerate([(8, 3, 3, 3), (8, 8, 3, 3), (8, 4)]):
        weights = random.normal(0, 0.2, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights, f"w{index}"))
    return model


if __name__ == "__main__":
    onnx.save(build(), Path(__file__).with_name("small_cnn.onnx"))
