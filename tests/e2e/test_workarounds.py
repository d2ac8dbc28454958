"""Each entry of src/backends/qnn/workarounds/: the fault is real, and by default it is avoided."""

import numpy as np
import pytest

from tests.cases.graphs import CASES
from tests.cases.kit import f32, i64, normal, peer_case
from tests.cases.once_wrong import ONCE_WRONG
from tests.cases.qdq import Weight, qdq_case
from tests.e2e.program import RAW_NPU, release

IMAGE = {"x": normal(1, 4, 7, 7) + 2}
WRONG, FAILS = 1, 3
# The rest stay on the NPU.
FALL_BACK = {
    "wide_padding",
    "wide_product",
    "integer_sum",
    "long_cum_sum",
    "transposed_volume",
    "square_filter",
    "many_ties",
    "wide_codes",
    "grouped_transpose",
    "huge_constant",
    "tiny_constant",
    "rounded_position",
}


def running_sum(length):
    return peer_case("y = CumSum(x, axis)", {"x": abs(normal(1, length))}, axis=i64(1))


FAULTS = {
    "cum_sum_of_columns": (
        peer_case("y = CumSum(x, axis)", {"x": np.int32(normal(24, 100) * 4)}, axis=i64(0)),
        WRONG,
    ),
    "outer_product": (
        peer_case(
            "column = Unsqueeze(a, last) row = Unsqueeze(b, middle) y = Mul(column, row)",
            {"a": normal(2, 8), "b": normal(2, 8, seed=1)},
            last=i64([2]),
            middle=i64([1]),
        ),
        WRONG,
    ),
    "wide_padding": (
        peer_case("y = Conv <pads = [3,0,0,3]> (x, w)", IMAGE, w=normal(4, 4, 3, 3)),
        WRONG,
    ),
    "sparse_depthwise": (
        peer_case(
            "y = Conv <group = 40, strides = [4,4]> (x, w)",
            {"x": normal(1, 40, 21, 21)},
            w=normal(40, 1, 3, 3),
        ),
        WRONG,
    ),
    "uneven_pool": (
        peer_case(
            "y = MaxPool <kernel_shape = [3,2], strides = [2,2], pads = [0,1,1,1]> (x)",
            {"x": normal(2, 5, 8, 4)},
        ),
        WRONG,
    ),
    "padded_average": (
        peer_case(
            "y = AveragePool <kernel_shape = [5,5], pads = [2,2,2,2]> (x)",
            {"x": normal(1, 1, 5, 5) + 2},
        ),
        WRONG,
    ),
    "sliding_average": (
        peer_case("y = AveragePool <kernel_shape = [2,2]> (x)", {"x": normal(1, 8, 16, 9)}),
        WRONG,
    ),
    "pad_after_cut": (
        peer_case(
            "left, right = Split(x, sizes) y = Pad(right, pads)",
            {"x": normal(22) + 5},
            "y, left",
            sizes=i64([18, 4]),
            pads=i64([1, 2]),
        ),
        WRONG,
    ),
    "ceil_mode_average": (
        peer_case(
            "y = AveragePool <kernel_shape = [2,2], strides = [2,2], ceil_mode = 1,"
            " count_include_pad = 1> (x)",
            IMAGE,
        ),
        WRONG,
    ),
    "same_upper_average": (
        peer_case('y = AveragePool <kernel_shape = [2,2], auto_pad = "SAME_UPPER"> (x)', IMAGE),
        WRONG,
    ),
    "zeros_after_cut": (
        peer_case(
            "left, right = Split(x, sizes) y = Concat <axis = 0> (zeros, right, zeros)",
            {"x": normal(22) + 5},
            "y, left",
            sizes=i64([18, 4]),
            zeros=f32([0, 0]),
        ),
        WRONG,
    ),
    "negative_element_index": (
        peer_case("y = GatherElements(x, i)", {"x": normal(3, 2), "i": i64([[-1, 0], [1, -2]])}),
        WRONG,
    ),
    "short_integer_rows": (
        peer_case("y = Gather(x, i)", {"x": i64([[1, 2], [3, 4], [5, 6]])}, i=np.arange(40) % 3),
        WRONG,
    ),
    "nearest_floor": (
        peer_case(
            'y = Resize <nearest_mode = "floor"> (x, "", "", size)', IMAGE, size=i64([1, 4, 16, 16])
        ),
        WRONG,
    ),
    "fused_gates": (
        peer_case(
            "y = GRU <hidden_size = 5> (x, w, r)",
            {"x": f32([[[1, 2]], [[3, 4]], [[5, 6]]])},
            w=np.full((1, 15, 2), 0.5, "f4"),
            r=np.full((1, 15, 5), 0.5, "f4"),
        ),
        WRONG,
    ),
    "window_after_cut": (
        peer_case(
            "image = Conv(x, mix) cut = Slice(image, starts, ends, axes) y = Conv(cut, w)",
            {"x": normal(1, 8, 7, 8) + 2},
            mix=abs(normal(8, 8, 1, 1)) / 8,
            w=normal(4, 8, 2, 2),
            starts=i64([0, 1]),
            ends=i64([-2, -2]),
            axes=i64([2, 3]),
        ),
        WRONG,
    ),
    "exp": (peer_case("y = Exp(x)", {"x": f32([[0, 1, -19, -100, -1000, -60000]])}), WRONG),
    "negative_index": (
        peer_case("y = Gather(table, i)", {"i": i64([-1, 0])}, table=normal(3, 4)),
        FAILS,
    ),
    "softplus": (peer_case("y = Softplus(x)", {"x": f32([0, 1, -100, -1000])}), WRONG),
    "log_softmax": (peer_case("y = LogSoftmax(x)", {"x": f32([[3], [1]])}), WRONG),
    "rms_norm": (
        peer_case("y = RMSNormalization(x, g)", {"x": normal(9, 5, 8)}, opset=23, g=normal(8)),
        WRONG,
    ),
    "log": (peer_case("y = Log(x)", {"x": f32([0, 1, 5])}), WRONG),
    "power": (peer_case("y = Pow(x, n)", {"x": f32([-0.0, 0, 2]), "n": f32([2, 0, 2])}), WRONG),
    "square": (peer_case("y = Pow(x, two)", {"x": f32([-1e-9, 2])}, two=f32(2)), WRONG),
    "compared_with_infinity": (
        peer_case("y = Equal(x, hidden)", {"x": f32([-np.inf, 1, np.inf])}, hidden=f32(-np.inf)),
        WRONG,
    ),
    "chosen_infinity": (
        peer_case(
            "y = Where(c, hidden, x)", {"c": i64([1, 0]) > 0, "x": f32([1, 2])}, hidden=f32(-np.inf)
        ),
        WRONG,
    ),
    "quotient": (peer_case("y = Div(x, d)", {"x": i64([-7, -5, 9])}, d=i64(4)), WRONG),
    "wide_product": (peer_case("p = Mul(x, x) y = Div(p, x)", {"x": i64([70000, 3])}), WRONG),
    "integer_sum": (peer_case("y = ReduceSum(x)", {"x": i64([2**24 + 1, 2, -(2**24)])}), WRONG),
    "cum_sum": (running_sum(2000), WRONG),
    "long_cum_sum": (running_sum(3000), WRONG),
    "transposed_volume": (
        peer_case(
            "y = ConvTranspose <strides = [3,1,1], pads = [1,0,0,0,1,1]> (x, w)",
            {"x": normal(1, 1, 7, 7, 7)},
            w=normal(1, 1, 2, 2, 2),
        ),
        WRONG,
    ),
    "output_padding": (
        peer_case(
            "y = ConvTranspose <strides = [1,3], output_padding = [0,2]> (x, w, b)",
            {"x": normal(1, 8, 9, 8)},
            w=normal(8, 9, 1, 2),
            b=normal(9),
        ),
        WRONG,
    ),
    "bias_scale": (
        qdq_case(
            ["y = Conv(x, w, b)"],
            IMAGE,
            "uint16",
            w=Weight(normal(4, 4, 1, 1), axis=0),
            b=Weight(normal(4), "int32", 0),
        ),
        WRONG,
    ),
    "tanh_of_16_bits": (
        qdq_case(
            ["a = MatMul(x, w)", "t = Tanh(a)", "y = MatMul(t, w)"],
            {"x": normal(16, 32)},
            "uint16",
            w=Weight(normal(32, 32) / 6),
        ),
        WRONG,
    ),
    "softmax_with_zero_point": (CASES["qdq_softmax_wide_output_range"](), WRONG),
    "fine_softmax": (qdq_case(["y = Softmax(x)"], {"x": normal(4, 16) / 10}, "uint8"), WRONG),
    "quantised_pad": (
        qdq_case(
            ["y = Pad(x, p, f)"],
            {"x": normal(1, 8, 4, 4)},
            "uint8",
            p=i64([0, 0, 1, 0, 0, 0, 2, 1]),
            f=f32(9),
        ),
        WRONG,
    ),
    "hard_sigmoid_of_16_bits": (
        qdq_case(["y = HardSigmoid(x)"], {"x": normal(4, 16) / 10}, "uint16"),
        WRONG,
    ),
    "square_filter": (
        peer_case("y = Conv(x, w)", {"x": normal(1, 8, 1, 4)}, w=normal(4, 8, 1, 4)),
        WRONG,
    ),
    "grouped_transpose": (
        peer_case(
            "y = ConvTranspose <group = 4, strides = [2,2], pads = [1,1,1,1],"
            " output_padding = [0,1]> (x, w)",
            {"x": normal(1, 4, 7, 7)},
            w=normal(4, 1, 5, 5),
        ),
        WRONG,
    ),
    "strided_codes": (
        qdq_case(
            ["y = Conv <group = 4, strides = [2,2]> (x, w)"],
            {"x": normal(1, 4, 9, 28)},
            "uint8",
            w=Weight(normal(4, 1, 9, 9), axis=0),
        ),
        WRONG,
    ),
    "wide_stem_of_codes": (
        qdq_case(
            ["y = Conv <pads = [4,4,4,4]> (x, w)"],
            {"x": normal(1, 3, 32, 32)},
            "uint16",
            w=Weight(normal(8, 3, 9, 9), axis=0),
        ),
        WRONG,
    ),
    "even_pool_of_codes": (
        qdq_case(
            ["y = AveragePool <kernel_shape = [8,8], strides = [8,8]> (x)"],
            {"x": normal(1, 8, 32, 32)},
            "uint16",
        ),
        WRONG,
    ),
    "norm_after_broadcast": (
        peer_case(
            "t = Add(x, positions) y = LayerNormalization(t, scale)",
            {"x": normal(3, 3, 32, 70)},
            positions=normal(1, 1, 32, 70),
            scale=normal(70),
        ),
        WRONG,
    ),
    "fixed_point_clip": (
        qdq_case(
            ["m = MatMul(x, w)", "y = Clip(m, low)"],
            {"x": normal(4, 16)},
            "uint16",
            "m",
            w=Weight(normal(16, 8)),
            low=f32(2),
        ),
        WRONG,
    ),
    "max_in_one_encoding": (
        qdq_case(
            ["c = Conv(x, w)", "m = Max(c, x)", "y = Conv(m, w)"],
            {"x": normal(1, 32, 9, 8)},
            "uint8",
            one_encoding=True,
            w=Weight(f32(np.eye(32)[::-1, :, None, None]), axis=0),
        ),
        WRONG,
    ),
    "one_tap_of_16_bits": (
        qdq_case(
            ["y = Conv <group = 8> (x, w)"],
            {"x": normal(1, 8, 4, 4)},
            "uint16",
            w=Weight(normal(8, 1, 1, 1) / 10),
        ),
        WRONG,
    ),
    "conv_of_one_code": (
        qdq_case(
            ["y = Conv <pads = [1,1]> (x, w)"],
            {"x": f32([[[2]]])},
            "uint16",
            w=Weight(f32([[[1, 2]]])),
        ),
        WRONG,
    ),
    "depthwise_of_257": (
        peer_case("y = Conv <group = 257> (x, w)", {"x": normal(1, 257, 20)}, w=normal(257, 1, 5)),
        WRONG,
    ),
    "columns_as_fourth_axis": (
        qdq_case(
            ["y = MatMul(x, w)"], {"x": normal(2, 3, 4, 8, 32)}, "uint16", w=Weight(normal(32, 8))
        ),
        WRONG,
    ),
    "wide_codes": (qdq_case(["y = Elu(x)"], {"x": normal(8, 8) * 1e5}, "uint16"), WRONG),
    "long_gather": (
        peer_case(
            "y = GatherElements <axis = 1> (x, i)",
            {"x": normal(2, 70000), "i": i64([[3, 69999, 65537]] * 2)},
        ),
        WRONG,
    ),
    "ties": (
        peer_case("v, y = TopK(x, k)", {"x": np.round(normal(4, 64))}, k=i64([20])),
        WRONG,
    ),
    "many_ties": (
        peer_case("v, y = TopK(x, k)", {"x": np.round(normal(1, 9000))}, k=i64([1000])),
        WRONG,
    ),
    "large_scores": (peer_case("y = Softmax(x)", {"x": np.round(normal(4, 16)) + 900}), WRONG),
    "truncation": (
        peer_case("n = Cast <to = 6> (x) y = Cast <to = 1> (n)", {"x": f32([1.5, -2.75, 3])}),
        WRONG,
    ),
    "tiny_constant": (peer_case("y = Mul(x, k)", {"x": f32([3e4, 6e4])}, k=f32(4e-8)), WRONG),
    **{
        name: (ONCE_WRONG[case](), WRONG)
        for name, case in {
            "sparse_pool": "max_pool_7_by_2",
            "conv_to_one_pixel": "conv_stride_past_input",
            "odd_depth": "int8_matmul_of_odd_depth",
            "repeats": "expand_then_scale",
            "long_top_k": "top_k_past_65536",
            "rough_function": "sigmoid_of_rare_classes",
            "large_divisor": "div_by_32768_per_channel",
            "tiny_floor": "log_with_tiny_floor",
            "huge_constant": "multiply_by_1e9",
            "rounded_position": "index_cast_to_float",
        }.items()
    },
}


@pytest.mark.parametrize("name", FAULTS)
def test_workaround(name, write):
    case, without = FAULTS[name]
    bound = 2e-2 if name == "strided_codes" else 5e-3  # a few steps of its 8 bits
    words = ["test", write(case), "--backend", "qnn", "--max-error", bound, "--no-check"]
    release(*words, *([] if name in FALL_BACK else ["--no-fallback"]))
    release(*words, "--no-workarounds", "--no-fallback", status=without)


def test_a_product_of_one_code_does_not_hang(write):
    w = Weight(normal(1, 64), axis=1)
    case = write(qdq_case(["y = MatMul(x, w)"], {"x": f32([[2]])}, "uint8", w=w))
    release("test", case, "--no-fallback", "--max-error", 2e-2, timeout=60)
    words = ["debug", case, "--backend", "qnn", "--no-workarounds", "--time-limit", 1]
    assert release.json(*words, status=1)["culprits"][0]["kind"] == "crash"


@pytest.mark.parametrize("dtype", ["uint16", None])
def test_products_that_end_with_five_axes(dtype, write):
    """HTP merges a chain of reshapes, and then crashes in FP16."""
    forms = [
        (["y = MatMul(x, w)"], (2, 3, 4, 8), 8),
        (["t = MatMul(x, w)", "y = Reshape(t, shape)"], (1, 192), 8),
        (["t = MatMul(x, w)", "u = Flatten(t)", "y = Reshape(u, shape)"], (24, 8), 8),
        (["t = MatMul(x, w)", "u = Relu(t)", "y = Reshape(u, pairs)"], (1, 1, 1, 24), 1),
        (['y = Einsum <equation = "abcdk,kn->abcdn"> (x, w)'], (2, 3, 4, 8), 8),
    ]
    shapes = {"shape": i64([2, 6, 8, 8, 2]), "pairs": i64([4, 1, 3, 1, 2])}
    cases = [
        qdq_case(lines, {"x": normal(*rows, 3)}, dtype, w=Weight(normal(3, columns)), **shapes)
        for lines, rows, columns in forms
    ]
    release("test", *map(write, cases), "--no-fallback", "--no-check", "--max-error", 5e-3)


@pytest.mark.parametrize("dtype", ["uint16", None])
@pytest.mark.parametrize("channels", [257, 514])
def test_an_average_of_few_channels_past_256(channels, dtype, write):
    lines = ["y = AveragePool <kernel_shape = [3,3]> (x)"]
    case = qdq_case(lines, {"x": normal(1, channels, 8, 8)}, dtype)
    release("test", write(case), "--no-fallback", "--no-check", "--max-error", 5e-3)


@pytest.mark.parametrize("dtype", ["uint8", "uint16", None])
def test_a_norm_of_one_element(dtype, write):
    lines = ["y = LayerNormalization(x, g, b)"]
    cases = [
        write(qdq_case(lines, {"x": normal(*shape)}, dtype, g=f32([2]), b=f32([-0.75])))
        for shape in [(1, 6, 4, 1, 1), (2, 6, 4, 3, 1), (24, 1), (1,)]
    ]
    release("test", *cases, "--no-fallback", "--no-check", "--max-error", 5e-3)
    if not dtype:
        report = release.json("debug", cases[0], *RAW_NPU, status=1)
        assert report["culprits"][0]["kind"] == "crash"
