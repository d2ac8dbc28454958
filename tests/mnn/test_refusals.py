"""Bad files get a message that names the cause and the way out."""

import zipfile

import numpy as np
import pytest

from tests.cases.kit import i32, normal
from tests.e2e.program import tensortap
from tests.mnn.nets import make, names
from tests.mnn.writer import NC4HW4, Net


@pytest.fixture
def refuses(tmp_path):
    def check(content, *saying):
        path = tmp_path / "model.mnn"
        path.write_bytes(content.to_bytes() if isinstance(content, Net) else content)
        tensortap.refuses("run", path, saying=[path, *saying])

    return check


def convolution(**params):
    net = Net()
    x = net.input(normal(1, 2, 3, 3), NC4HW4)
    net.op("Convolution", x, name="c1", common={"outputCount": 4}, **params)
    return net


def test_a_file_that_is_cut_short(refuses):
    whole = make("layouts", 0).to_bytes()
    for size in range(64, len(whole) - 8, len(whole) // 12):
        refuses(whole[:size], "damaged or cut short")


def test_weights_that_are_missing_or_wrong(refuses):
    refuses(convolution(), "op 'c1' (Convolution)", "no weights", "--benchmarkModel")
    refuses(convolution(weight=np.ones(7)), "'c1'", "7 weights do not fit 4 filters")
    refuses(
        convolution(quan={"type": 1, "buffer": [2, 4, 0, 2, 0, 16], "alpha": [1]}),
        "'c1'",
        "damaged",
    )


def test_a_weight_file_that_is_missing_or_short(refuses, tmp_path):
    net = convolution(external=[3, 32, 16])
    refuses(net, "'c1'", "model.mnn.weight", "beside the model")
    (tmp_path / "model.mnn.weight").write_bytes(bytes(50))
    refuses(net, "model.mnn.weight", "cut short")
    (tmp_path / "model.mnn.weight").write_bytes(bytes(51))
    tensortap("run", tmp_path / "model.mnn")
    net.ops[-1]["path"] = "../model.mnn.weight"
    refuses(net, "outside the model's folder")


def test_a_static_model(refuses):
    net = convolution()
    net.fields["usage"] = 2
    refuses(net, "Raster", "--saveStaticModel")


def test_every_unknown_op_is_named_at_once(refuses):
    net = Net()
    net.op("Unknown", net.op("DetectionOutput", net.input(normal(3)), name="boxes"), name="new")
    refuses(net, "DetectionOutput (op 'boxes'), type 9999 (op 'new')", "converted from")


def test_a_tensor_that_nothing_gives(refuses):
    net = Net()
    net.op("UnaryOp", 0, name="y")
    refuses(net, "no earlier op gives its input 'y'")
    net.ops[0]["inputs"] = [5]
    refuses(net, "tensor 5, but there are 1")


def nested(depth, uses):
    """Each subgraph uses the next. A lone one uses itself."""
    net, graphs = None, []
    for level in reversed(range(depth)):
        net = Net()
        y = net.input(i32([1]), name="x")
        for _ in range(uses if graphs or depth == 1 else 0):
            inner = str(min(level + 1, depth - 1))
            y = net.op("If", y, then=inner, otherwise=inner, inputs=names(["x"]))
        graphs.append(net.as_subgraph(str(level), y))
    net.fields["graphs"] = graphs
    return net


def test_the_limits_hold(refuses):
    refuses(nested(1, 1), "nested past the limit of 32")
    net = Net()
    net.input(np.zeros([1] * 9, "f4"))
    refuses(net, "rank", "8")


@pytest.mark.slow
def test_subgraphs_that_multiply_are_refused(refuses):
    refuses(nested(24, 2), "past the limit of 262144 nodes")


def test_other_formats_are_named(refuses, tmp_path):
    refuses(b"\x1c\0\0\0TFL3" + bytes(40), "TensorFlow Lite", "tf2onnx")
    refuses(b"\x14\0\0\0ORTM" + bytes(40), ".ort format", ".onnx file")
    refuses(b"GGUF\3\0\0\0" + bytes(40), "GGUF", "llama.cpp")
    refuses(b'\x20\0\0\0\0\0\0\0{"w":{}}' + bytes(40), "safetensors")
    for member, name in [("m/data.pkl", "PyTorch"), ("dlc.metadata2.1.0", "DLC"), ("a", "ZIP")]:
        with zipfile.ZipFile(tmp_path / "archive", "w") as archive:
            archive.writestr(member, "")
        refuses((tmp_path / "archive").read_bytes(), name)


def test_convert_spares_its_model(tmp_path):
    path = tmp_path / "model.mnn"
    path.write_bytes(make("unary", 0).to_bytes())
    tensortap.refuses("convert", path, "-o", path, saying=["another file"])
    tensortap.refuses("convert", path, saying=["-o FILE"])
