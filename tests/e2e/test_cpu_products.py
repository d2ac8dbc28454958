"""The CPU backend's products, convolutions and element-wise chains, against the reference."""

import numpy as np
import pytest

from tests.cases.kit import f32, normal, peer_case
from tests.e2e.bundle import ISAS, Bundle
from tests.e2e.program import release, tensortap

UNARIES = [
    "Relu",
    "Abs",
    "Neg",
    "Sigmoid",
    "Tanh",
    "Erf",
    "Gelu",
    "HardSwish",
    "HardSigmoid",
    "LeakyRelu <alpha = 0.2>",
    "Cast <to = 1>",
]


def link(b, x, shape):
    kind = b.chance.choice(["unary", "unary", "binary", "binary", "clip", "gate"])
    if kind == "unary":
        return b.node(b.chance.choice(UNARIES), x)
    if kind == "clip":
        return b.node("Clip", x, b.constant(f32(-1)), b.constant(f32(6)))
    if kind == "gate":
        return b.node("Mul", x, b.node(b.chance.choice(["Sigmoid", "HardSigmoid"]), x))
    some = [b.chance.choice([size, 1]) for size in shape[b.chance.randint(0, len(shape)) :]]
    other = b.chance.choice([b.in_any_layout, b.constant])(
        b.values(b.chance.choice([shape, some, []])) / 3
    )
    op = b.chance.choice(["Add", "Add", "Sub", "Mul", "Max"])
    return b.node(op, *b.chance.sample([x, other], 2))


def with_tail(b, x, shape, most=3):
    for _ in range(b.chance.randint(0, most)):
        x = link(b, x, shape)
    return x


def weights(b, shape, depth):
    return f32(b.values(shape) / np.sqrt(depth) / 9)


def maybe_bias(b, size):
    return [b.constant(b.values([size]))] * b.chance.randint(0, 1)


def convolve(b, x, shape, filters, kernel, group=1, strides=None, dilations=None, pads=None):
    """Gives the result and its shape."""
    rank = len(kernel)
    strides, dilations = strides or [1] * rank, dilations or [1] * rank
    spans = [(taps - 1) * gap + 1 for taps, gap in zip(kernel, dilations, strict=True)]
    pads = pads or [
        max(b.chance.randint(0, span // 2), (span - size + 1) // 2)
        for span, size in zip(2 * spans, 2 * shape[2:], strict=True)
    ]
    depth = shape[1] // group
    w = b.constant(weights(b, [filters, depth, *kernel], depth * np.prod(kernel)))
    op = f"Conv <group = {group}, strides = {strides}, dilations = {dilations}, pads = {pads}>"
    sizes = [
        (shape[2 + i] + pads[i] + pads[rank + i] - spans[i]) // strides[i] + 1 for i in range(rank)
    ]
    return b.node(op, x, w, *maybe_bias(b, filters)), [shape[0], filters, *sizes]


def some(b, choices, count):
    return [b.chance.choice(choices) for _ in range(count)]


def image(b, channels, rank, sizes=(1, 4, 7, 15)):
    shape = [b.chance.choice([1, 1, 2]), channels, *some(b, sizes[: 6 - rank], rank)]
    return b.in_any_layout(b.values(shape)), shape


def conv(b):
    rank, group = b.chance.choice([1, 2, 2, 3]), b.chance.choice([1, 1, 3])
    x, shape = image(b, group * b.chance.choice([2, 3, 13, 33]), rank)
    kernel = b.chance.choice([[1] * rank, some(b, [1, 2, 4], rank)])
    filters = group * b.chance.choice([1, 8, 17, 40])
    steps = (some(b, [1, 1, 2], rank) for _ in range(2))
    b.output(with_tail(b, *convolve(b, x, shape, filters, kernel, group, *steps)))


def winograd(b):
    kernel = b.chance.choice([[3, 3], [3, 3], [5, 5], [1, 3], [3], [5], [7], [11]])
    sizes = (9, 14, 23) if len(kernel) == 2 else (70, 301)
    x, shape = image(b, b.chance.choice([32, 45]), len(kernel), sizes)
    dilations = [1] * (len(kernel) - 1) + [b.chance.choice([1, 1, 3])]
    filters = b.chance.choice([32, 43, 70])
    b.output(with_tail(b, *convolve(b, x, shape, filters, kernel, dilations=dilations)))


def depthwise(b):
    rank, channels = b.chance.choice([1, 2, 2, 3]), b.chance.choice([2, 8, 19, 48])
    x, shape = image(b, channels, rank, (1, 7, 16, 29))
    kernel = some(b, [2, 3, 3, 5, 7] if rank < 3 else [1, 3], rank)
    strides, dilations = some(b, [1, 2], rank), some(b, [1, 1, 1, 2], rank)
    b.output(with_tail(b, *convolve(b, x, shape, channels, kernel, channels, strides, dilations)))


def deep_conv(b):
    """Its weights are stored in slices, of whole taps or of a part of the only one."""
    kernel, channels = b.chance.choice([([1, 1], 2300), ([3, 3], 300), ([2], 1100), ([90], 30)])
    x, shape = image(b, channels, len(kernel), (3, 4))
    strides = [2] * len(kernel)
    b.output(with_tail(b, *convolve(b, x, shape, b.chance.choice([2, 35]), kernel, 1, strides)))


def conv_pair(b):
    shape = [b.chance.choice([1, 2]), b.chance.choice([3, 10]), 51, 45]
    channels, kernel = b.chance.choice([61, 80]), [b.chance.choice([1, 2])] * 2
    x, shape = convolve(b, b.input(b.values(shape)), shape, channels, kernel)
    x = b.node(b.chance.choice(["Relu", "HardSwish"]), x)
    steps = some(b, [1, 2, 4], 2), some(b, [1, 1, 2], 2)
    y, shape = convolve(b, x, shape, channels, some(b, [1, 3, 5], 2), channels, *steps)
    b.output(with_tail(b, y, shape))


def conv_transpose(b):
    rank, group = b.chance.randint(1, 2), b.chance.choice([1, 1, 2])
    x, shape = image(b, group * b.chance.choice([1, 5, 18]), rank, (2, 4, 7, 15))
    filters, kernel, strides = (
        b.chance.choice([1, 9, 20]),
        some(b, [2, 3, 8], rank),
        some(b, [1, 2, 4], rank),
    )
    pads = some(b, [0, 1], 2 * rank)
    w = b.constant(weights(b, [shape[1], filters, *kernel], shape[1]))
    gaps = [b.chance.choice([1, 1, 3, 1 + stride]) for stride in strides]
    op = f"ConvTranspose <group = {group}, strides = {strides}, dilations = {gaps}, pads = {pads}>"
    sizes = [
        (shape[2 + i] - 1) * strides[i] + (kernel[i] - 1) * gaps[i] + 1 - pads[i] - pads[rank + i]
        for i in range(rank)
    ]
    y = b.node(op, x, w, *maybe_bias(b, group * filters))
    b.output(with_tail(b, y, [shape[0], group * filters, *sizes]))


def product_sizes(b):
    """Some are past the size at which the loops cut them into blocks."""
    if b.chance.random() < 0.1:
        return b.chance.choice([(13, 2500, 70), (300, 200, 90), (2, 300, 700)])
    return some(b, [1, 2, 7, 17, 70], 3)


def matmul(b):
    rows, depth, columns = product_sizes(b)
    place = b.chance.choice([b.input, b.constant])
    if b.chance.random() < 0.4:
        turns = some(b, [0, 1], 2)
        x = b.input(b.values([rows, depth][:: -1 if turns[0] else 1]))
        w = place(weights(b, [depth, columns][:: -1 if turns[1] else 1], depth))
        c = b.constant(b.values(b.chance.choice([[columns], [rows, 1], [rows, columns], []])))
        alpha, beta = some(b, [1.0, 0.5], 2)
        op = f"Gemm <transA = {turns[0]}, transB = {turns[1]}, alpha = {alpha}, beta = {beta}>"
        b.output(with_tail(b, b.node(op, x, w, c), [rows, columns]))
        return
    left, right = b.chance.choice([([], []), ([3], []), ([], [2]), ([2, 1], [1, 3])])
    x = b.input(b.values([*left, rows, depth]))
    y = b.node("MatMul", x, place(weights(b, [*right, depth, columns], depth)))
    b.output(with_tail(b, y, [*np.broadcast_shapes(left, right), rows, columns]))


def codes(b, shape, dtype):
    """Half are all at the ends of their range, where a narrow sum would saturate."""
    limits = np.iinfo(dtype)
    if b.chance.random() < 0.5:
        return b.numbers.choice([limits.min, limits.max], shape).astype(dtype)
    return b.numbers.integers(limits.min, limits.max, shape, endpoint=True).astype(dtype)


def dequantized(b, name, dtype, count=None, axis=0):
    shape = [count] if count else []
    scale = b.constant(f32(b.numbers.uniform(0.002, 0.004, shape)))
    zero = b.chance.choice([codes(b, shape, dtype), np.zeros(shape, dtype)])
    return b.node(f"DequantizeLinear <axis = {axis}>", name, scale, b.constant(np.asarray(zero)))


def integer(b):
    left, right = some(b, ["u1", "i1"], 2)
    rows, depth, columns = product_sizes(b)
    count = b.chance.choice([None, columns])
    if b.chance.random() < 0.5:
        x = dequantized(b, b.input(codes(b, [rows, depth], left)), left)
        w = dequantized(b, b.constant(codes(b, [depth, columns], right)), right, count, 1)
        b.output(with_tail(b, b.node("MatMul", x, w), [rows, columns], 1))
        return
    depth, taps = min(depth, 70), b.chance.choice([1, 3])
    x = dequantized(b, b.input(codes(b, [1, depth, 6, 9], left)), left)
    w = dequantized(b, b.constant(codes(b, [columns, depth, taps, taps], right)), right, count)
    op = f"Conv <pads = {[taps // 2] * 4}>"
    b.output(with_tail(b, b.node(op, x, w, *maybe_bias(b, columns)), [1, columns, 6, 9], 1))


def integer_winograd(b):
    x = dequantized(b, b.input(codes(b, [1, 32, 24, 24], "u1")), "u1")
    w = dequantized(b, b.constant(codes(b, [48, 32, 3, 3], "i1")), "i1", 48)
    b.output(b.node("Conv <pads = [1, 1, 1, 1]>", x, w))


def fused_matmul(b):
    rows, depth, columns = product_sizes(b)
    turns = some(b, [0, 1], 2)
    x = b.input(b.values([2, *[rows, depth][:: -1 if turns[0] else 1]]))
    w = weights(
        b,
        [*some(b, [2], b.chance.randint(0, 1)), *[depth, columns][:: -1 if turns[1] else 1]],
        depth,
    )
    op = f"com.microsoft.FusedMatMul <transA = {turns[0]}, transB = {turns[1]}, alpha = 0.5>"
    y = b.node(op, x, b.chance.choice([b.input, b.constant])(w))
    b.output(with_tail(b, y, [2, rows, columns]))


def grid(b, dtype):
    """Its scale is a power of two, so that no result depends on how a product is rounded."""
    scale = f32(b.chance.choice([1 / 8, 1 / 2]))
    return [b.constant(scale), b.constant(np.asarray(b.chance.randint(0, 100), dtype))]


def qlinear(b):
    dtype, shape = b.chance.choice(["u1", "i1"]), [1, b.chance.choice([3, 16]), 5, 9]
    x, other = ([b.input(codes(b, shape, dtype)), *grid(b, dtype)] for _ in range(2))
    op = b.chance.choice(["QLinearAdd", "QLinearMul", "QLinearConcat <axis = 1>", "QLinearConv"])
    if op != "QLinearConv":
        inputs = [*grid(b, dtype), *x, *other] if "Concat" in op else [*x, *other, *grid(b, dtype)]
        b.output(b.node(f"com.microsoft.{op}", *inputs))
        return
    each = b.chance.choice([[], shape[1:2]])
    w = [codes(b, [shape[1], 1, 3, 3], dtype), np.full(each, 2**-9, "f4"), codes(b, each, dtype)]
    bias = b.constant(b.numbers.integers(-9000, 9000, shape[1], "i4"))
    op += f" <group = {shape[1]}, pads = [1, 1, 1, 1]>"
    b.output(b.node(op, *x, *(b.constant(np.asarray(part)) for part in w), *grid(b, dtype), bias))


def channels_last_pool(b):
    rank = b.chance.randint(1, 2)
    x = b.input(codes(b, [2, *some(b, [3, 8], rank), b.chance.choice([3, 20])], "u1"))
    encoding = b.constant(f32(1 / 8)), b.constant(np.uint8(100))
    op = b.chance.choice(["GlobalAveragePool <", f"AveragePool <kernel_shape = {[2] * rank}, "])
    # Averages of multiples of 1/8 do not fall half way between two multiples of this.
    result = b.constant(f32(0.1237)), encoding[1]
    b.output(b.node(f"com.microsoft.QLinear{op}channels_last = 1>", x, *encoding, *result))


def recurrent(b):
    op, gates, outputs = b.chance.choice([("RNN", 1, 2), ("GRU", 3, 2), ("LSTM", 4, 3)])
    direction = b.chance.choice(["forward", "reverse", "bidirectional"])
    ways, layout = 1 + (direction == "bidirectional"), b.chance.randint(0, 1)
    steps, batch = some(b, [1, 3, 8], 2)
    features, size = some(b, [1, 13, 70], 2)
    state = [batch, ways, size] if layout else [ways, batch, size]
    optional = [
        b.constant(b.values([ways, 2 * gates * size]) / 9),
        b.input(b.numbers.integers(0, steps, batch, "i4", endpoint=True)),
        *(b.input(b.values(state) / 3) for _ in range(outputs - 1)),
    ]
    inputs = [
        b.input(b.values([batch, steps, features] if layout else [steps, batch, features])),
        *(b.constant(weights(b, [ways, gates * size, n], n)) for n in (features, size)),
        *(b.chance.choice([name, '""']) for name in optional),
    ]
    more = f", linear_before_reset = {b.chance.randint(0, 1)}" if op == "GRU" else ""
    if b.chance.random() < 0.3:
        names = some(b, ['"Softsign"', '"HardSigmoid"', '"Tanh"'], ways * max(gates - 1, 1))
        more += f", clip = 0.75, activations = [{', '.join(names)}]"
    if op == "LSTM":
        more += f", input_forget = {b.chance.choice([0, 0, 1])}"
        inputs.append(b.chance.choice([b.constant(b.values([ways, 3 * size]) / 9), '""']))
    if op == "LSTM" and not layout and b.chance.random() < 0.5:
        op, dtype = "com.microsoft.DynamicQuantizeLSTM", b.chance.choice(["u1", "i1"])
        each = b.chance.choice([[ways], [ways, gates * size]])
        for place, depth in ((1, features), (2, size)):
            inputs[place] = b.constant(codes(b, [ways, depth, gates * size], dtype))
            scales = f32(b.numbers.uniform(0.5, 1, each) / 300 / np.sqrt(depth))
            inputs += [b.constant(scales), b.constant(codes(b, each, dtype))]
    more += ", layout = 1" if layout else ""
    op += f' <hidden_size = {size}, direction = "{direction}"{more}>'
    b.output(*b.node(op, *inputs, outputs=outputs))


def nbits(b, accuracy=0):
    rows, columns = b.chance.choice([1, 3, 9]), b.chance.choice([5, 16, 70])
    bits, block, depth = (
        b.chance.choice([2, 4, 4, 8]),
        b.chance.choice([32, 64]),
        b.chance.choice([40, 128]),
    )
    blocks = -(-depth // block)
    inputs = [
        b.input(b.values([rows, depth])),
        b.constant(codes(b, [columns, blocks, block * bits // 8], "u1")),
        b.constant(f32(b.numbers.uniform(0.1, 0.2, [columns, blocks]) / 2**bits)),
    ]
    if b.chance.random() < 0.5:
        inputs.append(b.constant(codes(b, [columns, -(-blocks * bits // 8)], "u1")))
    sizes = f"K = {depth}, N = {columns}, bits = {bits}, block_size = {block}"
    b.output(b.node(f"com.microsoft.MatMulNBits <{sizes}, accuracy_level = {accuracy}>", *inputs))


def nbits_with_rounded_activations(b):
    nbits(b, accuracy=4)


def chain(b):
    shape = b.shape(sizes=(1, 2, 5, 35, 2100))
    b.output(with_tail(b, link(b, b.in_any_layout(b.values(shape)), shape), shape, 15))


@pytest.mark.parametrize(
    ("make", "count", "max_error", "kernels"),
    [
        (conv, 50, 1e-5, {"gemm"}),
        (deep_conv, 8, 1e-5, {"gemm"}),
        (conv_pair, 5, 1e-5, {"gemm_depthwise"}),
        (channels_last_pool, 8, 0, {"pool"}),
        (winograd, 16, 3e-5, {"winograd"}),
        (depthwise, 40, 1e-5, {"depthwise"}),
        (conv_transpose, 30, 1e-5, {"gemm"}),
        (matmul, 60, 1e-5, {"gemm"}),
        (integer, 40, 1e-5, {"gemm_int8"}),
        (integer_winograd, 2, 1e-5, set()),
        (fused_matmul, 20, 1e-5, {"gemm"}),
        (qlinear, 30, 0, {"depthwise", "elementwise", "quantize"}),
        (recurrent, 80, 1e-5, {"recurrent"}),
        (nbits, 30, 1e-5, {"gemm"}),
        (nbits_with_rounded_activations, 30, 2e-2, {"gemm_blocks4", "gemm_blocks8"}),
        (chain, 60, 1e-5, {"elementwise"}),
    ],
)
def test_sweep(make, count, max_error, kernels, write):
    ran = {kernel for _, kernel in Bundle.of(make, count).check(write, max_error)}
    assert kernels <= ran
    assert "reference" not in ran


@pytest.mark.parametrize("make", [conv, depthwise, conv_transpose, matmul])
def test_half_precision(make, write):
    Bundle.of(make, 12).check(write, 1e-2, "--precision", "fp16")


@pytest.mark.parametrize("mark", [np.nan, -np.inf, -32768, 3e37])
@pytest.mark.parametrize(
    ("size", "kernel", "dilation"),
    [((23, 26), (3, 3), 1), ((8, 8), (3, 3), 1), ((23, 14), (5, 5), 1)]
    + [((301,), (taps,), dilation) for taps in (3, 5, 7) for dilation in (1, 3)],
)
def test_winograd_keeps_a_value_inside_its_windows(size, kernel, dilation, mark, write):
    x, w = normal(2, 45, *size) / 100, (abs(normal(70, 45, *kernel)) + 1) / 600
    # Small weights on a large channel must not hide the marks.
    x[:, 0], w[:, 0] = x[:, 0] * 1e6, w[:, 0] / 1e6
    x[:, 7].flat[:: x[:, 7].size // 5 + 1] = x[1, 44].flat[-1] = mark
    pads, dilations = [dilation * (kernel[0] // 2)] * 2 * len(size), [dilation] * len(size)
    nodes = f"s = Conv <pads = {pads}, dilations = {dilations}> (x, w, b) y = Add(s, skip)"
    inputs = {"x": x, "skip": normal(2, 70, *size) / 1000}
    folder = write(peer_case(nodes, inputs, w=w, b=normal(70) / 1000))
    profile = release.json("bench", folder, "--runs", 1, "--profile")["profile"]
    assert "winograd" in {row["kernel"] for row in profile}
    for isa in ISAS:
        tensortap("test", folder, "--rtol", 1e-4, "--atol", 1e-7, "--isa", isa)
