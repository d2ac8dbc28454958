"""The quantised, packing and random ops, beyond what ONNX's node tests try."""

import itertools

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

from tests.cases.kit import MICROSOFT, Case, f32, i64, normal, peer_case
from tests.e2e.program import tensortap

u8, i8 = np.uint8, np.int8
UINT4, INT4 = (helper.tensor_dtype_to_np_dtype(t) for t in (TensorProto.UINT4, TensorProto.INT4))
RANGES = {UINT4: (0, 16), INT4: (-8, 8)}


def codes(dtype, *shape, seed=0):
    low, high = RANGES.get(dtype) or (np.iinfo(dtype).min, np.iinfo(dtype).max + 1)
    return np.asarray(np.random.default_rng(seed).integers(low, high, shape)).astype(dtype)


def weights(dtype, *shape):
    """Signed ones have 7 bits, as ONNX Runtime's kernels can saturate with 8."""
    return np.asarray(codes(dtype, *shape, seed=1) // (2 if dtype == i8 else 1))


def scales(*shape, around=0.02):
    return f32(around * (0.5 + np.abs(normal(*shape, seed=2))))


def node_case(op, *inputs, opset=21):
    """One node, on constants except for the first input. None leaves an input out."""
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    constants = {name: x for name, x in zip(names[1:], inputs[1:], strict=True) if name}
    listed = ", ".join(name or '""' for name in names)
    case = Case(f"() => (y) {{y = {op}({listed})}}", opset, domains=MICROSOFT, **constants)
    return case.declare({"x0": inputs[0]})


def peer(op, *inputs):
    return node_case(op, *inputs).ask_peer(x0=inputs[0])


def by_onnx(op, *inputs):
    """For ops that ONNX Runtime lacks."""
    case = node_case(op, *inputs, opset=29)
    feed = {"x0": inputs[0]}
    return case.call(feed, *ReferenceEvaluator(case.model).run(None, feed))


@pytest.fixture
def check(write):
    """Floats must be within `error` of the expected ones, and integers equal."""
    return lambda cases, error=0: tensortap("test", *map(write, cases), "--max-error", error)


def test_linear_quantisation_equals_the_peer_bit_for_bit(check):
    x = normal(3, 10, 37)
    granularities = {
        "axis=1": (),
        "axis=0": (3,),
        "axis=-1": (37,),
        "axis=1, block_size=4": (3, 3, 37),
        "axis=2, block_size=16": (3, 10, 3),
        "axis=0, block_size=7": (1, 10, 37),
    }
    cases = []
    for dtype in (u8, i8, np.uint16, np.int16, UINT4, INT4):
        for attributes, shape in granularities.items():
            nodes = f"q = QuantizeLinear<{attributes}>(x, s, z)"
            nodes += f" y = DequantizeLinear<{attributes}>(q, s, z)"
            cases.append(
                peer_case(nodes, {"x": x}, opset=21, s=scales(*shape), z=codes(dtype, *shape))
            )
    ties = f32(np.arange(-300, 300) + 0.5) * f32(0.1)
    cases.append(peer("QuantizeLinear", ties, f32(0.1), u8(127)))
    cases.append(peer("QuantizeLinear", f32([np.inf, -np.inf, 1e30]), f32([0.1])))
    cases.append(peer("QuantizeLinear", normal(0, 3), scales(3)))
    cases.append(peer("com.microsoft.QuantizeLinear", x, f32(1e-4), np.uint16(30000)))
    cases.append(peer("com.microsoft.DequantizeLinear", codes(np.int16, 4, 3), scales(3)))
    cases.append(peer("DequantizeLinear<axis=0>", codes(np.int32, 40), scales(40)))
    for values in (x, np.abs(x), -np.abs(x), 0 * x):
        cases.append(peer_case("y, s, z = DynamicQuantizeLinear(x)", {"x": values}, "y, s, z"))
    check(cases)


def test_integer_products(check):
    cases = []
    for dtype, columns in itertools.product((u8, i8), ((), (5,))):
        a, b, b_zero = codes(u8, 2, 3, 19), weights(dtype, 19, 5), weights(dtype, *columns)
        b_scale, bias = scales(*columns), normal(5)
        operands = (f32(0.02), u8(120), b, b_scale, b_zero)
        result = (f32(0.3), u8(101))
        cases += [
            peer("MatMulInteger", a, b, u8(7), b_zero),
            peer("MatMulInteger", a[0, 0], b),
            peer("QLinearMatMul", a, *operands, *result),
            peer("com.microsoft.QGemm<alpha=0.5>", a[0], *operands, codes(i8, 5).astype("i4")),
            peer("com.microsoft.QGemm<transA=1>", a[0].T, *operands, None, *result),
            peer("com.microsoft.QGemm<transB=1>", a[0], *operands[:2], b.T, b_scale, b_zero),
            peer(
                "com.microsoft.MatMulIntegerToFloat", a, b, f32(0.1), b_scale, u8(9), b_zero, bias
            ),
            peer("com.microsoft.DynamicQuantizeMatMul", normal(2, 3, 19), b, b_scale, b_zero, bias),
            peer("com.microsoft.DynamicQuantizeMatMul", normal(19), b, b_scale),
        ]
    check(cases, 1e-6)


def test_integer_convolutions(check):
    cases = []
    for rank, group, filters in itertools.product((1, 2, 3), (1, 2), ((), (6,))):
        window = f"<group={group}, pads={[1] * 2 * rank}, strides={[2] * rank}>"
        x, w = codes(u8, 2, 4, *[5] * rank), weights(u8, 6, 4 // group, *[3] * rank)
        bias = codes(np.int16, 6).astype(np.int32)
        operands = (f32(0.02), u8(120), w, scales(*filters), u8(131))
        cases.append(peer(f"ConvInteger{window}", x, w, u8(3), u8(200)))
        cases.append(peer(f"QLinearConv{window}", x, *operands, f32(0.5), u8(99), bias))
    check(cases)


def test_integer_sums_are_exact_and_zero_points_may_vary_by_row(check):
    a, b = np.full((3, 3001), 255, u8), np.full((3001, 3), 127, i8)
    a_zero, b_zero = u8([0, 2, 254]), i8([-128, 0, 5])
    sums = ((i64(a) - a_zero[:, None]) @ (i64(b) - b_zero)).astype(np.int32)
    check([node_case("MatMulInteger", a, b, a_zero, b_zero).call({"x0": a}, sums)])


def test_matmul_nbits(check):
    cases = []
    for bits, depth in itertools.product((2, 4, 8), (32, 40)):
        blocks = -(-depth // 16)
        op = f"com.microsoft.MatMulNBits<K={depth}, N=19, bits={bits}, block_size=16>"
        inputs = (normal(2, 3, depth), codes(u8, 19, blocks, 2 * bits), scales(19, blocks))
        zero_points = codes(u8, 19, -(-blocks * bits // 8), seed=1)
        cases += [peer(op, *inputs), peer(op, *inputs, zero_points, None, normal(19))]
        if bits == 4:
            cases.append(peer(op, *inputs, 8 + normal(19, blocks)))
            cases.append(peer(op, *inputs, None, np.arange(depth, dtype=np.int32) % blocks))
    check(cases, 1e-5)


def test_gather_block_quantized(check):
    indices = i64([[4, 0], [-1, 99]])
    forms = []
    for bits in (2, 4, 8):
        table = (codes(u8, 5, 6 * bits), scales(5, 3), codes(u8, 5, -(-3 * bits // 8), seed=1))
        forms.append((f"bits={bits}", *table))
    for dtype, axis in itertools.product((UINT4, INT4), (0, 2)):
        table = (codes(dtype, 5, 20, 7), scales(5, 2, 7), codes(dtype, 5, 2, 7, seed=1))
        forms.append((f"gather_axis={axis}", *table))
    cases = []
    for (attributes, data, s, z), inputs in itertools.product(forms, ("d, i, s", "d, i, s, z")):
        node = f"y = com.microsoft.GatherBlockQuantized<block_size=16, {attributes}>({inputs})"
        cases.append(peer_case(node, {"i": indices}, opset=21, domains=MICROSOFT, d=data, s=s, z=z))
    check(cases)


@pytest.mark.parametrize("dtype", [u8, i8])
def test_qlinear_ops(dtype, check):
    x = (codes(dtype, 2, 3, 5, 4), f32(0.0213), dtype(17))
    row = (codes(dtype, 4, seed=1), f32(0.0171), dtype(90))
    y = (f32(0.0377), dtype(60))
    share = (f32(1 / 256), dtype(np.iinfo(dtype).min))
    pool = "kernel_shape=[3, 2], pads=[1, 0, 1, 1]"
    nodes = [
        ("Add", *x, *row, *y),
        ("Mul", *x, *row, *y),
        ("Sigmoid", *x, *share),
        ("LeakyRelu<alpha=0.3>", *x, *y),
        ("Softmax<axis=1, opset=13>", *x, *share),
        ("Softmax<axis=2, opset=11>", *x, *share),
        ("GlobalAveragePool", *x, *y),
        ("GlobalAveragePool<channels_last=1>", *x, *y),
        (f"AveragePool<{pool}, count_include_pad=1>", *x, *y),
        (f"AveragePool<{pool}, channels_last=1>", *x, *y),
        ("Concat<axis=-2>", np.asarray(y[0]), y[1], *x, codes(dtype, 2, 3, 1, 4), *row[1:]),
    ]
    cases = [peer(f"com.microsoft.QLinear{op}", *inputs) for op, *inputs in nodes]
    # The peer cannot load a node without zero points, so it answers for one where they are 0.
    add, zero = "com.microsoft.QLinearAdd", dtype(0)
    bare = node_case(add, *x[:2], None, *row[:2], None, y[0])
    bare.calls = peer(add, *x[:2], zero, *row[:2], zero, y[0], zero).calls
    check([*cases, bare])


@pytest.mark.parametrize("per_gate", [(), (16,)])
def test_dynamic_quantize_lstm(per_gate, check):
    x, w, r, bias = normal(5, 2, 3), weights(i8, 2, 3, 16), weights(i8, 2, 4, 16), normal(2, 32)
    scale, zero = scales(2, *per_gate, around=0.01), np.zeros((2, *per_gate), i8)
    attributes = '<hidden_size = 4, direction = "bidirectional">'
    op = f"com.microsoft.DynamicQuantizeLSTM {attributes}"
    inputs = (x, w, r, bias, *[None] * 4, scale, zero, scale / 2, zero)
    # The peer rounds its activations to 8 bits; a float LSTM of the same weights does not.
    check([peer(op, *inputs)], 3e-2)
    step = scale.reshape(2, 1, -1)
    floats = [f32(c * s).transpose(0, 2, 1) for c, s in ((w, step), (r, step / 2))]
    exact = node_case(op, *inputs)
    exact.calls = peer(f"LSTM {attributes}", x, *floats, bias).calls
    check([exact], 1e-5)


def test_pack_and_unpack(check):
    forms = [(f"bits={bits}", 2**bits) for bits in (1, 3, 8)]
    forms += [(f"radix={r}, group_size={g}", r) for r, g in ((3, 5), (3, 39), (255, 7))]
    cases = []
    for (form, radix), axis, words in itertools.product(forms, (0, -1), (2, 12)):
        x = (i64(codes(u8, 5, 2, 43)) % radix).astype(u8)
        pack = node_case(f"Pack<{form}, axis={axis}, output_type={words}>", x, opset=29)
        (packed,) = ReferenceEvaluator(pack.model).run(None, {"x0": x})
        unpack = node_case(f"Unpack<{form}, axis={axis}>", packed, i64(x.shape[axis]), opset=29)
        cases += [pack.call({"x0": x}, packed), unpack.call({"x0": packed}, x)]
    check(cases)


# The bytes that 256 elements take.
GGUF = {
    **{"q1_0": 36, "q2_0": 72, "q4_0": 144, "q4_1": 160, "q5_0": 176, "q5_1": 192},
    **{"q8_0": 272, "q8_1": 288, "q2_k": 84, "q3_k": 110, "q4_k": 144, "q5_k": 176},
    **{"q6_k": 210, "q8_k": 292, "iq4_nl": 144, "iq4_xs": 136, "tq1_0": 54, "tq2_0": 66},
    **{"mxfp4": 136, "nvfp4": 144},
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # random bytes make some scales overflow
def test_dequantize_packed(check):
    check(
        by_onnx(f'DequantizePacked<format="gguf:{name}", shape=[9, 256]>', codes(u8, 9 * size))
        for name, size in GGUF.items()
    )


def test_random_ops(write, tmp_path):
    nodes = """a = RandomNormal<shape=[20000], mean=3.0, scale=2.0, seed=1.0>()
               b = RandomUniform<shape=[20000], dtype=10, seed=2.0>()
               c = RandomNormalLike(x)
               d = RandomUniformLike<low=-4.0, high=2.0>(a)"""
    case = Case(f"(float[20000] x) => (a, b, c, d) {{{nodes}}}")
    x = np.zeros(20000, np.float32)
    folder = write(case.call({"x": x}, x, x, x, x).call({"x": x}, x, x, x, x))
    for process in "pq":
        tensortap("run", folder, "-o", tmp_path / process)
    moments = {"a": (3, 2), "b": (0.5, 12**-0.5), "c": (0, 1), "d": (-1, 3**0.5)}
    for name, (mean, deviation) in moments.items():
        draws = [np.load(file) for file in tmp_path.glob(f"[pq]/sample_*/{name}.npy")]
        assert len(draws) == 4
        assert len({draw.tobytes() for draw in draws}) == (1 if name in "ab" else 4)
        values = draws[0].astype(float)
        assert abs(values.mean() - mean) < 0.05 * deviation
        assert abs(values.std() - deviation) < 0.05 * deviation
        assert name != "b" or (values.min() >= 0 and values.max() < 1)


A, ONE = codes(u8, 2, 16), f32(1)
NBITS = "com.microsoft.MatMulNBits<K=16, N=2, bits=8, block_size=16>"
REFUSALS = [
    ("'x1'", "QuantizeLinear", normal(2, 3), scales(2)),
    ("'x1'", "DequantizeLinear<block_size=4>", A, scales(2, 3)),
    ("'x2'", "DequantizeLinear", A, scales(16), codes(u8, 2)),
    ("'x2'", "DequantizeLinear", A, ONE, i8(0)),
    ("'y'", "QuantizeLinear<output_dtype=1>", normal(2), ONE),
    ("'x3'", "MatMulInteger", A, A.T, None, codes(u8, 3)),
    ("'x0'", "MatMulInteger", normal(2, 16), A.T),
    ("'x4'", "QLinearConv", A[None], ONE, u8(0), A[None], scales(3), u8(0), ONE, u8(0)),
    ("input 3", "com.microsoft.QLinearAdd", A, ONE),
    ("zero point", "com.microsoft.QLinearConcat<axis=0>", f32(1), u8(0), A, ONE, u8(0), A),
    ("'x1'", NBITS, normal(1, 16), A[:1], scales(2)),
    ("'x4'", NBITS, normal(1, 16), A, scales(2), None, np.ones(16, np.int32)),
    ("'x2'", "com.microsoft.GatherBlockQuantized<block_size=16>", A, i64([0]), scales(2, 1)),
    ("group_size", "Pack<radix=3, group_size=40>", A),
    ("'x0'", "Unpack<bits=4>", A, i64(33)),
    ("'x0'", 'DequantizePacked<format="gguf:q4_0", shape=[32]>', A[0]),
    ("gguf:iq1_s", 'DequantizePacked<format="gguf:iq1_s", shape=[256]>', codes(u8, 50)),
    ("'x0'", "RandomNormalLike", A),
]


@pytest.mark.parametrize("refusal", REFUSALS, ids=lambda refusal: refusal[1])
def test_refusals(refusal, write):
    saying, op, *inputs = refusal
    folder = write(node_case(op, *inputs, opset=29).call({"x0": inputs[0]}, ONE))
    tensortap.refuses("run", folder, saying=[saying])
