"""Image classifiers written directly as ONNX."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

from zoo.inputs import PHOTOS, Feed, photo, pixels
from zoo.reference import OPSET


class Classifier:
    """An ImageNet classifier under construction. Each node's output carries the node's name."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def op(self, kind: str, *inputs: Any, **attributes: Any) -> str:
        name = f"{kind.lower()}_{len(self.nodes)}"
        names = [x if isinstance(x, str) else f"{name}.{i}" for i, x in enumerate(inputs)]
        for key, x in zip(names, inputs, strict=True):
            if not isinstance(x, str):
                self.weights.append(numpy_helper.from_array(np.asarray(x, np.float32), key))
        self.nodes.append(helper.make_node(kind, names, [name], name, **attributes))
        return name

    def conv(self, x: str, w: np.ndarray, b: np.ndarray, stride: int, group: int = 1) -> str:
        k = w.shape[-1]
        window = {"kernel_shape": [k, k], "pads": [k // 2] * 4, "strides": [stride] * 2}
        return self.op("Conv", x, w, b, group=group, dilations=[1, 1], **window)

    def finish(self, x: str, w: np.ndarray, b: np.ndarray, path: Path) -> list[Feed]:
        self.op("Gemm", self.op("Flatten", self.op("GlobalAveragePool", x)), w, b, transB=1)
        self.nodes[-1].output[0] = "logits"
        image = helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, [1, 3, 224, 224])
        logits = helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, [1, 1000])
        graph = helper.make_graph(self.nodes, "classifier", [image], [logits], self.weights)
        opsets = [helper.make_opsetid("", OPSET)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
        return [{"image": pixels(photo(name))} for name in PHOTOS]


def resnet(repo: str, path: Path) -> list[Feed]:
    """timm's trained weights, with batch normalisation folded in as PyTorch's exporter does."""
    w = load_file(hf_hub_download(repo, "model.safetensors"))
    net = Classifier()

    def conv_bn(x: str, conv: str, bn: str, stride: int) -> str:
        scale = w[f"{bn}.weight"] / np.sqrt(w[f"{bn}.running_var"] + 1e-5)
        bias = w[f"{bn}.bias"] - w[f"{bn}.running_mean"] * scale
        return net.conv(x, w[f"{conv}.weight"] * scale[:, None, None, None], bias, stride)

    x = net.op("Relu", conv_bn("image", "conv1", "bn1", 2))
    x = net.op("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4, strides=[2, 2])
    depth = 3 if "layer1.0.conv3.weight" in w else 2
    for block in sorted({key[:8] for key in w if key.startswith("layer")}):
        stride = 2 if block.endswith(".0") and block != "layer1.0" else 1
        y = x
        for i in range(1, depth + 1):
            y = conv_bn(y, f"{block}.conv{i}", f"{block}.bn{i}", stride if i == depth - 1 else 1)
            y = net.op("Relu", y) if i < depth else y
        if f"{block}.downsample.0.weight" in w:
            x = conv_bn(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
        x = net.op("Relu", net.op("Add", y, x))
    return net.finish(x, w["fc.weight"], w["fc.bias"], path)


def mobilenetv2_random(path: Path) -> list[Feed]:
    """MobileNetV2's layers with seeded RANDOM weights: for timing, not for accuracy."""
    rng = np.random.default_rng(0)
    net = Classifier()

    def conv(x: str, cin: int, cout: int, k: int, stride: int = 1, relu6: bool = True) -> str:
        group = cin if k == 3 and cin == cout else 1
        deviation = np.sqrt((2 if relu6 else 1) / (cin // group * k * k))
        w = rng.normal(0, deviation, (cout, cin // group, k, k))
        y = net.conv(x, w, rng.normal(0, 0.05, cout), stride, group)
        return net.op("Clip", y, 0, 6) if relu6 else y

    x, cin = conv("image", 3, 32, 3, 2), 32
    stages = [(16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1)]
    for cout, repeats, stride in stages:
        for i in range(repeats):
            wide = cin if cout == 16 else 6 * cin
            y = conv(x, cin, wide, 1) if wide != cin else x
            y = conv(conv(y, wide, wide, 3, 1 if i else stride), wide, cout, 1, relu6=False)
            x, cin = net.op("Add", x, y) if i else y, cout
    w = rng.normal(0, 1280**-0.5, (1000, 1280))
    return net.finish(conv(x, cin, 1280, 1), w, np.zeros(1000), path)
