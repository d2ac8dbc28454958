"""Each op of MNN's, in every form, against MNN's own runtime or, where that fails, NumPy."""

import numpy as np
import pytest

from tests.cases.kit import f32, i32, normal
from tests.cases.mnn_node_tests import mnn_node_tests
from tests.e2e.program import NPU, release, tensortap
from tests.mnn.cases import check_converted, write_case
from tests.mnn.nets import MAKERS, make
from tests.mnn.writer import NC4HW4, Net


def write_family(name, folder):
    nets = [make(name, seed) for seed in range(MAKERS[name][1])]
    return [write_case(net, folder / str(i), net.expected) for i, net in enumerate(nets)]


@pytest.mark.parametrize("name", MAKERS)
def test_against_mnn(name, tmp_path):
    folders = write_family(name, tmp_path)
    tensortap("test", *folders, "--check-rewrites")
    release("test", *folders, "--backend", "reference")
    for folder in folders:
        check_converted(folder, tmp_path)


@pytest.mark.parametrize("name", ["convolution", "quantised_weights", "int8_ops", "pooling"])
def test_on_the_npu(name, tmp_path):
    bound = 3e-2 if name == "int8_ops" else 5e-3  # there, a code may be one step off
    release("test", *write_family(name, tmp_path)[:8], *NPU, "--no-fallback", "--max-error", bound)


def test_what_mnns_own_runtime_gets_wrong(tmp_path):
    net, x = Net(), normal(2, 4, 3, 5)
    plain, packed = net.input(x), net.input(x, NC4HW4)
    assigned = x.copy()
    assigned[1:2, 0:3] = 7
    codes = net.op("FloatToInt8", packed, tensorScale=[20])
    scales = {
        "first": {"tensorScale": [0.5]},
        "second": {"tensorScale": [1]},
        "result": {"tensorScale": [0.5]},
    }

    def away(y):
        return np.sign(y) * np.floor(abs(y) + 0.5)

    expected = {
        net.op("ArgMax", packed, axis=1, topK=1): f32(x.argmax(1, keepdims=True)),
        net.op("BinaryOp", plain, plain, opType=29): x * x / (1 + np.exp(-x)),
        net.op("Concat", plain, np.zeros(0, "f4"), plain, axis=2): np.concatenate([x, x], 2),
        net.op("Flatten", plain, axis=1, endAxis=2): x.reshape(2, 12, 5),
        net.op("Reduction", plain, operation=1, dim=[1]): abs(x).sum(1),
        net.op("StridedSlice", plain, i32([1, 0]), i32([2, 3]), i32([1, 1]), f32([7])): assigned,
        net.op("EltwiseInt8", codes, codes, type=1, **scales): away(0.75 * away(x * 20)).astype(
            "i1"
        ),
    }
    named = {net.tensors[index]: y for index, y in sorted(expected.items())}
    tensortap("test", write_case(net, tmp_path / "case", named))


def test_tensors_with_encodings_make_a_quantised_convolution(tmp_path):
    net, x = Net(), normal(1, 6, 3, 3)
    codes, scales = np.int8(normal(8, 6) * 40), np.linspace(0.01, 0.02, 8, dtype="f4")
    quan = {"type": 4, "buffer": codes.view("u1"), "alpha": scales, "aMin": -128, "quantScale": 1}
    y = net.op(
        "Convolution", net.input(x, NC4HW4), common={"outputCount": 8}, quan=quan, bias=np.ones(8)
    )
    encodings = [{"scale": 0.02, "zero": 3, "min": -127}, {"scale": 0.03, "zero": -9}]
    net.fields["described"] = [{"index": i, "encoding": own} for i, own in enumerate(encodings)]
    seen = (np.clip(np.round(x / 0.02) + 3, -127, 127) - 3) * 0.02
    sums = np.einsum("nchw,oc->nohw", seen, codes * scales[:, None]) + 1
    expected = f32((np.clip(np.round(sums / 0.03) - 9, -128, 127) + 9) * 0.03)
    folder = write_case(net, tmp_path / "case", {net.tensors[y]: expected})
    tensortap("test", folder)
    assert "gemm_int8" in tensortap("bench", folder, "--profile", "--runs", 1).stdout


def test_ops_may_overwrite_a_tensor_and_share_a_name(tmp_path):
    net, x = Net(), normal(5)
    y = net.op("UnaryOp", net.input(x, name="same"), opType=1, name="y")
    net.op("UnaryOp", y, opType=7, into=y, name="y")
    net.fields["outputs"] = ["y"]
    folder = write_case(net, tmp_path / "case", {"y": np.exp(-x)})
    tensortap("test", folder)
    assert list(tensortap.placements(folder)) == ["y", "y_2"]


def test_an_input_may_be_resized_but_keeps_its_rank(tmp_path):
    net = Net()
    net.op("UnaryOp", net.input(normal(1, 4), name="x"))
    (tmp_path / "model.bin").write_bytes(net.to_bytes())
    assert "3x9" in tensortap("run", tmp_path / "model.bin", "--shape", "3x9").stdout
    tensortap.refuses("run", tmp_path / "model.bin", "--shape", "4", saying=["'x'", "1x4"])


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_converted_node_tests(backend):
    root = mnn_node_tests()
    names = sorted(path.name for path in root.iterdir())
    report = tensortap.json("test", *names, "--backend", backend, cwd=root, status=(0, 1, 2))
    failed = [case for case in report["cases"] if case["result"] != "passed"]
    assert len(names) > 1100  # the converter fails on a few of them at random
    assert len(failed) <= 3
    for case in failed:
        assert case["result"] == "refused" and "tensortap lacks" in case["message"], case
        assert case["name"].startswith(("test_unique", "test_eyelike"))
