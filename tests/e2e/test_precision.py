"""--precision fp16, --weights, and files whose own tensors are 16-bit."""

import numpy as np
import onnx
import pytest

from tests.cases.kit import Case, f32, normal, peer_case
from tests.e2e.bundle import ISAS
from tests.e2e.program import FP16, read_dump, release, tensortap
from zoo.catalogue import case as zoo_case


def half(values):
    return f32(np.asarray(values).astype(np.float16))


def quantised(weights, bits):
    """The method of docs/precision.md, for [depth, columns] weights."""
    lowest = -(2 ** (bits - 1))
    blocks = []
    for block in np.split(weights, range(32, len(weights), 32)):
        scale = np.take_along_axis(block, abs(block).argmax(0)[None], 0) / lowest
        steps = np.floor(block / np.where(scale == 0, 1, scale) + 0.5)
        blocks.append(np.minimum(steps, -lowest - 1) * scale)
    return np.concatenate(blocks)


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("bits", [8, 4])
def test_weights_are_quantised_in_blocks(bits, isa, write):
    folders = []
    for depth, columns in [(1, 1), (31, 3), (32, 16), (33, 17), (101, 40)]:
        w = normal(depth, columns) * f32(2.0 ** (np.arange(depth) // 32))[:, None]
        w[:, 1::7] = 0
        case = Case(f"(float[{depth},{depth}] x) => (y) {{ y = MatMul(x, w) }}", w=w)
        folders.append(write(case.call({"x": np.eye(depth)}, f32(quantised(w, bits)))))
    tensortap("test", *folders, "--weights", f"int{bits}", "--isa", isa, "--max-error", 1e-6)


def test_conv_weights_are_quantised_along_their_taps_and_channels(write):
    w, x = normal(5, 7, 3, 3), normal(1, 7, 6, 6)
    rounded = quantised(w.transpose(2, 3, 1, 0).reshape(63, 5), 4).reshape(3, 3, 7, 5)
    expected = peer_case("y = Conv(x, w)", {"x": x}, w=f32(rounded.transpose(3, 2, 0, 1)))
    case = peer_case("y = Conv(x, w)", {"x": x}, w=w)
    case.calls = expected.calls
    tensortap("test", write(case), "--weights", "int4", "--max-error", 1e-5)


def test_narrow_weights_stay_small_in_memory():
    def peak(*flags):
        return release.json("bench", zoo_case("resnet18"), "--runs", 1, *flags)["peak_rss_mb"]

    # ResNet-18's weights are 45 MB in FP32; the forms keep 16, 9 and 5 of every 32 bits.
    full = peak()
    assert full - peak(*FP16) > 18
    assert full - peak("--weights", "int8") > 27
    assert full - peak("--weights", "int4") > 32


@pytest.mark.parametrize("isa", ISAS)
def test_fp16_rounds_each_tensor_once_and_keeps_sums_wide(isa, write, tmp_path):
    x, w = half(abs(normal(3, 4096))), abs(normal(4096, 5))
    folder = write(peer_case("p = MatMul(x, w) y = Softsign(p)", {"x": x}, w=w))
    dump = ("--dump-intermediate-outputs", "--dump-dir", tmp_path / "dump")
    tensortap("run", folder, *FP16, "--isa", isa, *dump)
    tensors = read_dump(tmp_path / "dump")
    assert {tensors[name]["values"].dtype for name in "py"} == {np.dtype("float16")}
    product = half(x.astype("f8") @ half(w))
    np.testing.assert_array_equal(tensors["p"]["values"], product)
    np.testing.assert_array_equal(tensors["y"]["values"], half(product / (1 + product)))


def test_fp16_saturates_finite_values_and_keeps_the_others(write):
    case = Case("(float[5] x) => (y) { y = Add(x, x) }")
    case.call({"x": [1e5, -1e30, np.inf, np.nan, 1]}, f32([65504, -65504, np.inf, np.nan, 2]))
    tensortap("test", write(case), *FP16)


@pytest.mark.parametrize("flags", [FP16, ("--weights", "int4")], ids=str)
def test_what_decides_a_shape_is_not_rounded(flags, write):
    text = """(float[1,2] x) => (float[N] y) {
        product = MatMul(x, w)
        limit = ReduceSum <keepdims = 0> (product)
        y = Range(zero, limit, one)
    }"""
    case = Case(text, w=f32([[70000], [1]]), zero=f32(0), one=f32(1))
    tensortap("test", write(case.call({"x": [1, 3]}, np.arange(70003))), *flags, "--max-error", 0)


@pytest.mark.parametrize(("kind", "bound"), [("float16", 2e-3), ("bfloat16", 2e-2)])
def test_16_bit_files_use_the_tuned_routines(kind, bound, write):
    nodes = "c = Conv(x, w, b) r = Relu(c) p = MatMul(r, m) n = Add(p, r) y = Softmax(n)"
    dtype = onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, kind.upper()))
    x = normal(1, 3, 9, 9).astype(dtype)
    constants = {"w": normal(8, 3, 3, 3) / 5, "b": normal(8), "m": normal(7, 7) / 4}
    narrow = {name: value.astype(dtype) for name, value in constants.items()}
    wide = peer_case(nodes, {"x": f32(x)}, **{name: f32(value) for name, value in narrow.items()})
    expected = onnx.numpy_helper.to_array(wide.calls[0][1][0]).astype(dtype)
    folder = write(
        Case(f"({kind}[1,3,9,9] x) => (y) {{ {nodes} }}", **narrow).call({"x": x}, expected)
    )
    tensortap("test", folder, "--max-error", bound)
    rows = tensortap.json("bench", folder, "--runs", 1, "--profile")["profile"]
    assert "reference" not in [row["kernel"] for row in rows]


@pytest.mark.parametrize("name", ["resnet18", "minilm"])
def test_real_models_in_fp16(name):
    release("test", zoo_case(name), *FP16, "--max-error", 1e-2)


def test_the_reference_refuses_to_quantise():
    words = ["run", zoo_case("resnet18"), "--weights", "int8", "--backend", "reference"]
    tensortap.refuses(*words, saying=["reference", "use the cpu backend"])
