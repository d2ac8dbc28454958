"""QDQ graphs and quantised weights on the NPU."""

import itertools

import numpy as np
import pytest
from onnx.numpy_helper import to_array

import tensortap as tap
from tests.cases.kit import MICROSOFT, Case, f32, i64, normal, peer_case, run_peer
from tests.cases.qdq import Weight, qdq_case
from tests.e2e.program import NPU, ONLY_NPU, read_dump, release, tensortap

# Two steps of 8 bits. With 16, the library's own approximations and any FP16 ops are what is left.
BOUNDS = {"uint8": 2e-2, "int8": 2e-2, "uint16": 5e-3, "int16": 5e-3, None: 3e-3}
IMAGE = {"x": normal(1, 32, 6, 6)}
PAIR = IMAGE | {"z": normal(1, 32, 6, 6, seed=1) + 1}
ROWS = {"x": normal(2, 5, 64)}
FIXED_POINT = {0x408, 0x416}


def dumped(folder, tmp_path, *flags):
    dump = ("--dump-intermediate-outputs", "--dump-dir", tmp_path / "dump")
    tensortap("run", folder, *ONLY_NPU, *dump, *flags)
    return read_dump(tmp_path / "dump")


def check_all(labels, bound, *flags):
    """`labels` says what each folder holds."""
    cases = release.json("test", *labels, *ONLY_NPU, *flags, "--max-error", bound, status=(0, 1, 3))
    failed = [case for case in cases["cases"] if case["result"] != "passed"]
    assert not failed, "\n".join(f"{labels[c['name']]}: {c['message']}" for c in failed)


OPS = [
    *(f"{op}(x, z)" for op in ["Add", "Sub", "Mul", "Max", "Min"]),
    *(f"{op}(x)" for op in ["Relu", "Sigmoid", "Tanh", "HardSigmoid", "HardSwish", "Gelu"]),
    *(f"{op}(x)" for op in ["LeakyRelu", "Abs", "Neg", "Exp", "Softmax", "Flatten", "Elu"]),
    "Clip(x, low, high)",
    "Add(x, offsets)",
    "Mul(x, low)",
    "Div(x, high)",
    "PRelu(x, offsets)",
    "MatMul(x, z)",
    "LayerNormalization(x, gain, shift)",
    "InstanceNormalization(x, gains, gains)",
    "GlobalAveragePool(x)",
    "MaxPool <kernel_shape = [3,3], strides = [2,2], pads = [1,1,1,1]> (x)",
    "MaxPool <kernel_shape = [3,2], strides = [2,2], ceil_mode = 1> (x)",
    "AveragePool <kernel_shape = [2,2], strides = [2,2]> (x)",
    "AveragePool <kernel_shape = [3,3], pads = [1,1,1,1]> (x)",
    "ReduceMean(x, last)",
    "ReduceSum(x, last)",
    "ReduceMax(x, last)",
    "Transpose <perm = [0,2,3,1]> (x)",
    "Concat <axis = 1> (x, z)",
    "Slice(x, first, last)",
    "Gather <axis = 1> (x, last)",
    "Pad(x, pads)",
    "Pad(x, pads, high)",
    'Resize <mode = "nearest"> (x, "", scales)',
    'Resize <mode = "linear"> (x, "", scales)',
    "DepthToSpace <blocksize = 2> (x)",
]


def slow(dtype):
    return pytest.param(dtype, marks=pytest.mark.slow)


def constants_of(op, width):
    constants = {
        "low": f32(-0.5),
        "high": f32(1.5),
        "offsets": Weight(normal(32, 1, 1), "uint8"),
        "gain": Weight(normal(width) + 2, "uint8"),
        "gains": Weight(normal(32) + 2, "uint8"),
        "shift": Weight(normal(width, seed=1), "int32"),
        "first": i64([0]),
        "last": i64([-1]),
        "pads": i64([0, 0, 1, 0, 0, 0, 2, 1]),
        "scales": f32([1, 1, 2, 2]),
    }
    return {name: value for name, value in constants.items() if name in op}


@pytest.mark.parametrize("dtype", ["uint8", slow("uint16"), slow("int8")])
def test_each_op_between_encodings(dtype, write):
    folders = {}
    for op in OPS:
        inputs = {"x": normal(2, 32, 6, 6), "z": normal(2, 32, 6, 6, seed=1) + 1}
        folders[str(write(qdq_case([f"y = {op}"], inputs, dtype, **constants_of(op, 6))))] = op
    check_all(folders, BOUNDS[dtype])


def first_output(case):
    return to_array(case.calls[0][1][0])


def reversal(channels):
    """The weights of a Conv that rounds nothing."""
    return Weight(f32(np.eye(channels)[::-1, :, None, None]), axis=0)


@pytest.mark.parametrize("dtype", ["uint8", slow("uint16"), slow("int8")])
def test_each_op_between_convs_in_one_encoding(dtype, write):
    """HTP has other kernels for ops that need not rescale, and works on tiles of 8 rows."""
    inputs = {"a": normal(2, 32, 10, 10), "b": normal(2, 32, 10, 10, seed=1) + 1}
    for op in OPS:
        lines = ["x = Conv(a, w)", "z = Conv(b, w)", f"t = {op}"]
        constants = {"w": reversal(32), **constants_of(op, 10)}
        exact = first_output(qdq_case([*lines, "y = Identity(t)"], inputs, None, **constants))
        if exact.ndim == 4:
            constants["v"] = reversal(exact.shape[1])
            case = qdq_case(
                [*lines, "y = Conv(t, v)"], inputs, dtype, one_encoding=True, **constants
            )
            # A result may use only a small part of the shared range.
            (step,) = (to_array(x) for x in case.model.graph.initializer if x.name == "y_s")
            bound = max(BOUNDS[dtype], 2 * step / abs(exact).max())
            check_all({str(write(case)): op}, bound, "--no-check")


LAYERS = {
    "conv": ("Conv <pads = [1,1,1,1]> (x, w, b)", IMAGE, (8, 32, 3, 3), 0, 8),
    "pointwise": ("Conv(x, w, b)", IMAGE, (8, 32, 1, 1), 0, 8),
    "depthwise": ("Conv <group = 32> (x, w, b)", IMAGE, (32, 1, 3, 3), 0, 32),
    "grouped": ("Conv <group = 2> (x, w, b)", IMAGE, (8, 16, 3, 3), 0, 8),
    "transposed": ("ConvTranspose <strides = [2,2]> (x, w, b)", IMAGE, (32, 8, 2, 2), 1, 8),
    "matmul": ("MatMul(x, w)", ROWS, (64, 24), 1, 24),
    "gemm": ("Gemm <transB = 1> (x, w, b)", {"x": normal(3, 64)}, (24, 64), 0, 24),
}


@pytest.mark.parametrize("dtype", ["uint16", *map(slow, ["uint8", "int8", "int16", None])])
def test_each_form_of_weights(dtype, write):
    folders = {}
    for name, (op, inputs, shape, axis, channels) in LAYERS.items():
        values = normal(*shape) * 0.1
        forms = {
            "uint8": Weight(values, "uint8"),
            "int8": Weight(values),
            "int16": Weight(values, "int16"),
            "int8 channels": Weight(values, axis=axis),
            "int4 channels": Weight(values, "int4", axis),
            "other axis": Weight(values, axis=1 - axis),
            "float": values,
        }
        # With 16-bit activations, HTP rounds again any channel that reaches past these.
        zero = int(forms["uint8"].zero)
        forms["uint8"].codes = forms["uint8"].codes.clip(max(zero - 128, 0), min(zero + 127, 255))
        if shape[1 - axis] % 32 == 0:
            forms["int4 blocks"] = Weight(values, "int4", 1 - axis, 32)
            forms["int8 blocks"] = Weight(values, "int8", 1 - axis, 32)
        for form, w in forms.items():
            case = qdq_case([f"y = {op}"], inputs, dtype, w=w, b=Weight(normal(channels), "int32"))
            folders[str(write(case))] = f"{name}, {form}"
    check_all(folders, BOUNDS[dtype])


def lpbq_layer(name, block, depth, dtype):
    """Each block's scale is a multiple of its channel's."""
    random = np.random.default_rng(block)
    op, x, shape, axis = {
        "pointwise": ("Conv(x, w, b)", (1, depth, 3, 5), (257, depth, 1, 1), 1),
        "matmul": ("MatMul(x, w)", (2, 5, depth), (depth, 257), 0),
        "gemm": ("Gemm <transB = 1> (x, w, b)", (3, depth), (257, depth), 1),
    }[name]
    w = Weight(normal(*shape), "int4", axis, block)
    w.codes = random.integers(-8, 8, shape).astype(w.codes.dtype)
    w.scale = f32(random.integers(1, 17, w.scale.shape)) * w.scale.max(axis, keepdims=True) / 64
    return qdq_case([f"y = {op}"], {"x": normal(*x)}, dtype, w=w, b=Weight(normal(257), "int32"))


@pytest.mark.parametrize("dtype", ["uint16", slow("uint8")])
def test_lpbq_runs_in_fixed_point(dtype, write):
    sizes = [(16, 64), (16, 160), (32, 96), (64, 64), (128, 384), (256, 768)]
    cases = itertools.product(["pointwise", "matmul", "gemm"], sizes)
    labels = {str(write(lpbq_layer(name, *size, dtype))): (name, size) for name, size in cases}
    check_all(labels, BOUNDS[dtype], "--soc", "SM8635")


@pytest.mark.parametrize("size", [(8, 64), (24, 96), (48, 96), (16, 80), (16, 32), (32, 32)])
def test_blocks_that_lpbq_gets_wrong_need_fp16(size, write):
    folder = write(lpbq_layer("gemm", *size, "uint16"))
    tensortap("test", folder, *ONLY_NPU, "--no-check", "--max-error", BOUNDS["uint16"])
    tensortap("test", folder, *NPU, "--soc", "SM8635", "--max-error", BOUNDS["uint16"])


def test_lopsided_weights_lose_some_precision_with_16_bit_activations(write):
    case = qdq_case(["y = Conv(x, w)"], IMAGE, "uint16", w=Weight(normal(8, 32, 1, 1) + 1, "uint8"))
    (result,) = tensortap.json("test", write(case), *ONLY_NPU, "--max-error", 2 / 255)["cases"]
    assert result["max_error"] > 1e-3  # docs/qnn.md tells of this loss


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_a_quantised_network_stays_in_fixed_point(dtype, write, tmp_path):
    lines = ["a = Conv(x, w)", "r = Relu(a)", "s = Add(r, x)", "f = Flatten(s)", "y = MatMul(f, m)"]
    weights = {"w": Weight(normal(32, 32, 1, 1), axis=0), "m": Weight(normal(1152, 4), axis=1)}
    folder = write(qdq_case(lines, IMAGE, dtype, unquantised=["a", "f"], **weights))
    tensortap("test", folder, *ONLY_NPU, "--max-error", BOUNDS[dtype])
    rows = {name: row for name, row in dumped(folder, tmp_path).items() if row["backend"] == "qnn"}
    assert {int(row["data_type"]) for row in rows.values()} <= FIXED_POINT
    assert rows["r"]["source_nodes"] == "Conv_a,Relu_r_exact,QuantizeLinear_r_q,DequantizeLinear_r"
    tensortap("test", folder, *ONLY_NPU, "--soc", "SM8350", "--max-error", BOUNDS[dtype])
    tensortap("test", folder, *ONLY_NPU, "--no-fusion", "--max-error", 2 * BOUNDS[dtype])


def test_a_clamp_that_the_range_does_not_imply_is_kept(write):
    nodes = """
        xq = QuantizeLinear(x, s, z) xd = DequantizeLinear(xq, s, z)
        a = Add(xd, xd) r = Relu(a)
        rq = QuantizeLinear(r, s, z) y = DequantizeLinear(rq, s, z)
    """
    case = peer_case(nodes, IMAGE, s=f32(0.0625), z=np.uint8(128))
    tensortap("test", write(case), *ONLY_NPU, "--max-error", 1e-2)


@pytest.mark.parametrize("op", ["HardSigmoid", "Sigmoid", "Tanh", "Softmax"])
def test_outputs_that_fill_only_part_of_their_ops_range(op, write):
    cases = [qdq_case([f"y = {op}(x)"], {"x": normal(4, 16) / 10}, t) for t in ("uint8", "uint16")]
    tensortap("test", *map(write, cases), *ONLY_NPU, "--max-error", 1e-2)


@pytest.mark.parametrize(("dtype", "before"), [("uint8", "Conv(x, w)"), ("uint16", "Add(x, x)")])
def test_hard_swish_is_seldom_a_step_off(dtype, before):
    weights = {"w": Weight(normal(32, 32, 1, 1), axis=0)} if "w" in before else {}
    model = qdq_case([f"a = {before}", "y = HardSwish(a)"], IMAGE, dtype, **weights).model

    def result(**options):
        session = tap.Session(model.SerializeToString(), **options)
        return session.run(None, {"x_given": IMAGE["x"]})[0]

    def share_off(**options):
        return np.mean(~np.isclose(result(**options), result(backend="reference"), 1e-6))

    assert share_off(no_fallback=True) < share_off(no_fallback=True, no_workarounds=True) / 2


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16"])
def test_codes_at_the_edges_are_exact(dtype, write):
    codes = np.arange(-100, 100).astype(dtype).reshape(1, 2, 10, 10)
    nodes = "a = DequantizeLinear(x, s, z) b = Transpose(a) y = QuantizeLinear(b, s, z)"
    case = peer_case(nodes, {"x": codes}, "y, b", 21, s=f32(0.5), z=np.asarray(3, dtype))
    tensortap("test", write(case), *ONLY_NPU, "--max-error", 0)


def test_what_reads_codes_as_integers_falls_back(write):
    nodes = "a = Relu(x) q = QuantizeLinear(a, s, z) c = Cast <to = 1> (q) y = Add(c, x)"
    folder = write(peer_case(nodes, {"x": f32([[1, 2, 4.5]])}, s=f32(0.5), z=np.uint8(7)))
    tensortap("test", folder, "--backend", "qnn")


def test_an_encoding_survives_a_fallback_in_between(write, tmp_path):
    lines = ["a = Mul(x, x)", "e = Tan(a)", "y = Add(a, e)"]
    folder = write(qdq_case(lines, {"x": normal(8, 2) / 3}, "uint16"))
    dump = ("--dump-intermediate-outputs", "--dump-dir", tmp_path / "dump")
    tensortap("test", folder, "--backend", "qnn", "--max-error", 2e-4)
    assert "'Tan_e_exact'" in tensortap("run", folder, "--backend", "qnn", *dump).stderr
    assert read_dump(tmp_path / "dump")["y"]["lowering"] == "ElementWiseAdd"


@pytest.mark.parametrize(("weights", "least", "most"), [("int8", 2e-3, 2e-2), ("int4", 4e-2, 0.25)])
def test_quantising_weights_costs_what_their_bits_do(weights, least, most, write):
    folders = [
        write(peer_case(f"y = {op}", inputs, w=normal(*shape), b=normal(channels)))
        for name, (op, inputs, shape, _, channels) in LAYERS.items()
        if name in ("pointwise", "matmul", "gemm")
    ]
    report = tensortap.json("test", *folders, *ONLY_NPU, "--weights", weights, "--max-error", most)
    assert all(case["max_error"] > least for case in report["cases"])


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("zero_points", [False, True])
def test_matmul_nbits(bits, zero_points, write):
    random = np.random.default_rng(0)
    constants = {
        "w": random.integers(0, 256, (24, 2, 4 * bits), np.uint8),
        "scales": normal(48) * 0.01,
        "zeros": random.integers(0, 256, 6 * bits, np.uint8),
    }
    attributes = f"K = 64, N = 24, bits = {bits}, block_size = 32"
    node = f"y = com.microsoft.MatMulNBits <{attributes}> (x, w, scales{', zeros' * zero_points})"
    case = peer_case(node, ROWS, domains=MICROSOFT, **constants)
    tensortap("test", write(case), *ONLY_NPU, "--max-error", 3e-3)


def test_a_bias_whose_32_bits_span_more_than_fp16_stays_on_the_npu(write):
    bias = "b = DequantizeLinear(codes, step)"
    constants = {
        "w": Weight(normal(4, 4, 1, 1)),
        "codes": np.int32([1, -2, 3, 4]),
        "step": f32(0.1),
    }
    case = qdq_case(
        [bias, "y = Conv(x, w, b)"], {"x": normal(1, 4, 5, 5)}, "uint8", "b", **constants
    )
    release("test", write(case), *ONLY_NPU, "--max-error", 2e-2)


@pytest.mark.parametrize("groups", [1, 8])
@pytest.mark.parametrize(("size", "stride"), [(1, 1), (3, 1), (3, 2), (5, 2)])
@pytest.mark.parametrize("zero", [512, 613])
def test_16_bit_sums_are_not_biased(zero, size, stride, groups):
    """A step of the result is one of the sums, 255 of which HTP would lose on average."""
    text = f"""(float[1,8,12,12] x) => (y) {{
        a = QuantizeLinear(x, half, zero) b = DequantizeLinear(a, half, zero)
        w = DequantizeLinear <axis = 0> (codes, ones)
        bias = DequantizeLinear <axis = 0> (sums, halves)
        c = Conv <group = {groups}, strides = {[stride] * 2}, pads = {[size // 2] * 4}> (b, w, bias)
        d = QuantizeLinear(c, half, middle) y = DequantizeLinear(d, half, middle)
    }}"""
    random, ones = np.random.default_rng(0), np.ones(8, "f4")
    codes = random.integers(-30, 9, (8, 8 // groups, size, size), "i1")
    steps = {"half": np.float32(0.5), "ones": ones, "halves": ones / 2, "middle": np.uint16(32000)}
    sums = random.integers(0, 999, 8, "i4")
    model = Case(text, 21, codes=codes, sums=sums, zero=np.uint16(zero), **steps).model
    feed = {"x": random.integers(-30, 30, (1, 8, 12, 12)).astype("f4") / 2}
    session = tap.Session(model.SerializeToString(), no_fallback=True, no_check=True)
    steps_off = 2 * (session.run(None, feed)[0] - run_peer(model, feed)[0])
    assert abs(steps_off.mean()) < 100 and abs(steps_off).max() < 450
