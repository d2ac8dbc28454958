"""Files as ONNX Runtime's optimiser saves them, and old and untidy ones."""

import numpy as np
import onnx
import pytest

from tests.cases.kit import Case, f32, i64, normal, peer_case, ramp
from tests.e2e.program import ONLY_NPU, tensortap

IMAGE = {"x": normal(2, 3, 6, 7)}
MICROSOFT = [("com.microsoft", 1)]


@pytest.fixture
def check(write):
    def on_each_backend(case, takes_npu=True):
        folder = write(case)
        tensortap("test", folder, "--max-error", 1e-5, "--check-rewrites")
        tensortap("test", folder, "--max-error", 1e-5, "--backend", "reference")
        if takes_npu:
            tensortap("test", folder, "--max-error", 5e-3, *ONLY_NPU)
        assert len(tensortap.placements(folder)) == len(case.model.graph.node)
        tensortap("convert", folder, "-o", folder / "plain.onnx")
        (folder / "plain.onnx").replace(folder / "model.onnx")
        tensortap("test", folder, "--max-error", 1e-5)

    return on_each_backend


@pytest.mark.parametrize("operands", ["x, w", "x, w, b", "x, w, b, z"])
@pytest.mark.parametrize(
    ("activation", "params"),
    [
        ("Relu", 0),
        ("Tanh", 0),
        ("LeakyRelu", [0.3]),
        ("Clip", [-0.5, 1.0]),
        ("HardSigmoid", [0.8, 0.4]),
    ],
)
def test_fused_conv(activation, params, operands, check):
    attributes = f'activation = "{activation}"' + (
        f", activation_params = {params}" if params else ""
    )
    node = f"y = com.microsoft.FusedConv <{attributes}, pads = [1, 0, 1, 0]> ({operands})"
    constants = {"w": normal(4, 3, 3, 3) / 5, "b": normal(4), "z": normal(2, 4, 6, 5)}
    check(peer_case(node, IMAGE, domains=MICROSOFT, **constants))


@pytest.mark.parametrize(
    "activation",
    [
        '"Relu"',
        '"LeakyRelu", activation_alpha = 0.3',
        '"HardSigmoid", activation_alpha = 0.3, activation_beta = 0.6',
    ],
)
def test_fused_gemm(activation, check):
    attributes = f"activation = {activation}, transB = 1, alpha = 0.5"
    node = f"y = com.microsoft.FusedGemm <{attributes}> (x, w, b)"
    check(peer_case(node, {"x": normal(3, 8)}, domains=MICROSOFT, w=normal(5, 8), b=normal(5)))


@pytest.mark.parametrize("sizes", [(6,), (6, 7)])
def test_channels_last(sizes, check):
    nodes = f"""
        c = com.microsoft.QLinearConv <channels_last = 1> (x, step, zero, w, step, none, wide, zero)
        y = com.microsoft.NhwcMaxPool <kernel_shape = {[2] * len(sizes)}> (c)
    """
    x = np.uint8(normal(2, *sizes, 3) * 20 + 128)
    w = np.int8(normal(4, 3, *[3] * len(sizes)) * 20)
    numbers = {"step": f32(0.03), "wide": f32(0.071), "zero": np.uint8(128), "none": np.int8(0)}
    check(peer_case(nodes, {"x": x}, domains=MICROSOFT, w=w, **numbers), takes_npu=False)


@pytest.mark.parametrize(
    "node",
    [
        "ImageScaler <scale = 0.5, bias = [-1.0, 0.0, 0.25]>",
        "Affine <alpha = 0.5, beta = -2.0>",
        "Scale <scale = 3.0>",
        "ScaledTanh <alpha = 2.0, beta = 0.5>",
        "ParametricSoftplus <alpha = 2.0, beta = 0.5>",
        "Crop <border = [1, 2, 0, 1]>",
        "Crop <border = [1, 2, 0, 0], scale = [3, 4]>",
    ],
)
def test_withdrawn_ops(node, check):
    check(peer_case(f"y = {node} (x)", IMAGE, opset=8))


@pytest.mark.parametrize(("axis", "shape"), [(0, (2,)), (1, (3,)), (1, (3, 6)), (3, (7,)), (2, ())])
def test_broadcasting_from_an_axis(axis, shape, check):
    b = normal(12, 12).ravel()[: np.prod(shape, dtype=int)].reshape(shape)
    node = f"y = Sub <broadcast = 1, axis = {axis}> (x, b)"
    text = f"(float[2,3,6,7] x) => (float[2,3,6,7] y) {{ {node} }}"
    aligned = b.reshape(shape + (1,) * (4 - axis - len(shape)))
    check(Case(text, opset=6, ir_version=3, b=b).call(IMAGE, IMAGE["x"] - aligned))


def test_statistics_for_each_position(check):
    statistics = {name: normal(3, 6, 7, seed=seed) for seed, name in enumerate("gbm")}
    node = "y = BatchNormalization <spatial = 0, epsilon = 0.1> (x, g, b, m, v)"
    check(peer_case(node, IMAGE, opset=8, v=ramp(3, 6, 7) / 99, **statistics))


@pytest.mark.parametrize(
    "node",
    [
        'Conv <auto_pad = "", pads = [1, 0, 1, 0]> (x, w)',
        'Softmax <axis = 1, __source_layer = "head"> (x)',
        "ReduceSum <keepdims = 0> (x, axes)",
    ],
)
def test_untidy_nodes(node, check):
    check(peer_case(f"y = {node}", IMAGE, w=normal(2, 3, 3, 3), axes=i64([1, -3, 1])))


def test_external_data_of_length_0_has_the_size_of_its_tensor(write):
    case = peer_case("y = Add(x, w)", IMAGE, w=normal(7))
    (w,) = case.model.graph.initializer
    case.attach("w.bin", w.raw_data)
    onnx.external_data_helper.set_external_data(w, "w.bin", length=0)
    w.ClearField("raw_data")
    tensortap("test", write(case))


def test_an_attribute_is_ignored_only_at_its_default(write):
    def attention(window):
        text = f"""(float[1,3,32] q, float[1,3,16] k) => (y, keys, values) {{
            y, keys, values = com.microsoft.GroupQueryAttention
                <num_heads = 4, kv_num_heads = 2, sliding_window_cache = {window}>
                (q, k, k, "", "", last, total)
        }}"""
        return (
            write(Case(text, domains=MICROSOFT, last=np.int32([2]), total=np.int32(3)))
            / "model.onnx"
        )

    tensortap("run", attention(0))
    tensortap.refuses("run", attention(1), saying=["'sliding_window_cache'"])


@pytest.mark.parametrize(
    ("domain", "op", "way_out"),
    [
        ("com.microsoft.nchwc", "ReorderInput", "ORT_ENABLE_EXTENDED"),
        ("ai.onnx.ml", "Scaler", "neural"),
    ],
)
def test_a_domain_that_is_not_taken_has_its_own_advice(domain, op, way_out, write):
    case = Case(f"(float[2] x) => (y) {{ y = {domain}.{op}(x) }}", domains=[(domain, 1)])
    tensortap.refuses("run", write(case) / "model.onnx", saying=[op, way_out])


@pytest.mark.parametrize("kind", [0, 1], ids=["fp4", "nf4"])
@pytest.mark.parametrize(("depth", "block"), [(32, 16), (24, 64)])
def test_bnb4_weights(kind, depth, block, check):
    attributes = f"K = {depth}, N = 8, block_size = {block}, quant_type = {kind}"
    node = f"y = com.microsoft.MatMulBnb4 <{attributes}> (x, codes, peaks)"
    codes, peaks = np.uint8(i64(ramp(4 * depth)) * 29 % 256), ramp(8 * depth // block) / 8 + 0.5
    check(peer_case(node, {"x": normal(3, depth)}, domains=MICROSOFT, codes=codes, peaks=peaks))


@pytest.mark.parametrize("attributes", ["", ", unidirectional = 1"])
def test_quantised_attention(attributes, write):
    nodes = f"""
        codes, step, zero = DynamicQuantizeLinear(x)
        y = com.microsoft.QAttention <num_heads = 2 {attributes}>
            (codes, w, b, step, w_step, lengths, zero, w_zero)
    """
    inputs = {"x": normal(2, 5, 16), "lengths": np.int32([5, 2])}
    constants = {"w": np.int8(normal(16, 48) * 16), "w_step": f32(1 / 64), "w_zero": np.int8(0)}
    folder = write(peer_case(nodes, inputs, domains=MICROSOFT, b=normal(48), **constants))
    tensortap("test", folder, "--max-error", 1e-5)
    tensortap("test", folder, "--max-error", 3e-2, *ONLY_NPU)


@pytest.mark.parametrize("kind", ["FLOAT8E4M3FN", "FLOAT8E5M2", "FLOAT8E4M3FNUZ"])
def test_weights_in_small_floats(kind, write):
    dtype = onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, kind))
    nodes = "w = DequantizeLinear(codes, step) y = MatMul(x, w)"
    codes = (normal(16, 8) * 32).astype(dtype)
    folder = write(peer_case(nodes, {"x": normal(2, 16)}, opset=21, codes=codes, step=f32(0.01)))
    tensortap("test", folder, "--max-error", 1e-5)
    tensortap("test", folder, "--max-error", 5e-3, *ONLY_NPU)


def test_a_sequence_that_grows_in_a_loop(write):
    text = """(float[5] x, int64 trips) => (y) {
        none = SequenceEmpty <dtype = 1> ()
        tails = Loop(trips, "", none) <body = trip (int64 i, bool on, seq(float[N]) old)
                                        => (bool still, seq(float[N]) new) {
            still = Identity(on)
            start = Reshape(i, one)
            tail = Slice(x, start, five)
            new = SequenceInsert(old, tail, front)
        }>
        y = ConcatFromSequence <axis = 0> (tails)
    }"""
    case = Case(text, one=i64([1]), five=i64([5]), front=i64(0))
    for trips in (2, 5, 1):
        case.ask_peer(x=ramp(5), trips=i64(trips))
    tensortap("test", write(case))


def test_an_optional_that_one_branch_leaves_empty(write):
    text = """(float[2] x, bool gives) => (y) {
        maybe = If(gives) <
            then_branch = a () => (optional(float[2]) some) { some = Optional(x) },
            else_branch = b () => (optional(float[2]) no) { no = Optional <type = float[2]> () }>
        has = OptionalHasElement(maybe)
        y = If(has) <then_branch = c () => (float[2] it) { it = OptionalGetElement(maybe) },
                     else_branch = d () => (float[2] other) { other = Neg(x) }>
    }"""
    case = Case(text, opset=18).call({"x": [1, 2], "gives": True}, f32([1, 2]))
    tensortap("test", write(case.call({"x": [1, 2], "gives": False}, f32([-1, -2]))))
