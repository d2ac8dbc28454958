"""Ops that few models have, each of which the NPU builds from several of its own."""

import numpy as np

from tests.generator.graph import SIZES, require
from tests.generator.layers import swap_last_two, weights

MS = {"domain": "com.microsoft"}


def whole(g, high, *shape, dtype="i8"):
    return g.input(g.numbers.integers(0, high, shape).astype(dtype))


def as_rank(g, x, rank):
    """`x`, or a new input if that has another rank or is large."""
    if x.rank == rank and x.exact[0].size <= 4000:
        return x
    return g.input(g.normal(*g.chance.choices(SIZES[:11], k=rank)))


def einsum(g, x):
    own = "abcde"[: x.rank]
    require(0 < x.rank <= 5)
    sizes = dict(zip(own, x.shape, strict=True)) | {"p": g.chance.choice(SIZES[:9]), "q": 3}
    operands, terms = [x], [own]
    for _ in range(g.chance.choice([0, 1, 1, 1, 2])):
        term = g.chance.choices(list(sizes), k=g.chance.randint(1, 3))
        require(np.prod([sizes[letter] for letter in term]) <= 40_000)
        numbers = g.normal(*(sizes[letter] for letter in term), scale=0.25)
        operands.append(g.input(numbers) if g.chance.random() < 0.5 else numbers)
        terms.append("".join(term))
    used = sorted(set("".join(terms)))
    result = g.chance.sample(used, g.chance.randint(len(used) // 2, len(used)))
    return g.op("Einsum", *operands, equation=f"{','.join(terms)}->{''.join(result)}")


def outer_product(g, x):
    axis = g.axis(x) % x.rank
    a, b = g.op("Unsqueeze", x, [axis]), g.op("Unsqueeze", g.partner(x), [axis + 1])
    return g.op(g.chance.choice(["Mul", "Mul", "Sub"]), a, b)


def fused_matmul(g, x):
    require(1 < x.rank <= 4)
    a, b = g.chance.randint(0, 1), g.chance.randint(0, 1)
    depth, columns = x.size(-1 - a), g.chance.choice(SIZES)
    w = weights(g, *(depth, columns)[:: 1 - 2 * b], depth=depth)
    if g.chance.random() < 0.5:
        w = g.partner(x) if a != b else swap_last_two(g, g.partner(x))
    return g.op("FusedMatMul", x, w, transA=a, transB=b, alpha=g.chance.choice([1.0, 0.25]), **MS)


def grouped_matmul(g, x):
    x, count, flips = as_rank(g, x, 2), g.chance.choice([2, 5, 40]), g.chance.randint(0, 1)
    depth, columns = x.size(1), g.chance.choice(SIZES[:12])
    w = weights(g, count, *(depth, columns)[:: 1 - 2 * flips], depth=depth)
    bias = [g.normal(count, columns)] * g.chance.randint(0, 1)
    groups = whole(g, count, x.size(0), g.chance.randint(1, 2))
    return g.op("GroupedMatMul", x, w, groups, *bias, transB=flips)


def nan_guard(g, x):
    """After a Softmax, some of whose rows see nothing, or after a root."""
    require(x.rank > 1)
    seen = g.numbers.random(x.shape[-2:]) < 0.7
    seen[0] = g.chance.random() < 0.5
    nodes = [
        ("Add", ["x", "mask"], "masked"),
        (
            *g.chance.choice([("Softmax", ["masked"]), ("Softmax", ["masked"]), ("Sqrt", ["x"])]),
            "y",
        ),
        ("IsNaN", ["y"], "lost"),
        ("Where", ["lost", "zero", "y"], "safe"),
    ]
    mask = np.where(seen, 0, -np.inf).astype("f4")
    return g.nodes_at_once(nodes, x=x, mask=mask, zero=np.float32(0))


def infinite(g, x):
    mask = g.numbers.choice(np.float32([0, 0, np.inf, -np.inf]), x.shape)
    g.inputs.append(given := type(x)(g.name("x"), [mask], [mask]))
    sides = {"detect_negative": g.chance.randint(0, 1), "detect_positive": g.chance.randint(0, 1)}
    return g.op("Where", g.op("IsInf", given, **sides), x, 1.0)


def cache_update(g, x):
    require(x.rank > 1)
    axis, mode = g.chance.randrange(1, x.rank), g.chance.choice(["linear", "circular"])
    shape = x.shape
    shape[axis] = g.chance.randint(1, x.size(axis))
    last = x.size(axis) - shape[axis] if mode == "linear" else 3 * x.size(axis)
    starts = whole(g, last + 1, x.size(0))
    return g.op("TensorScatter", x, g.input(g.normal(*shape)), starts, axis=axis, mode=mode)


def reverse_sequence(g, x):
    require(x.rank > 1)
    time = g.chance.randint(0, 1)
    lengths = whole(g, x.size(time) + 1, x.size(1 - time))
    return g.op("ReverseSequence", x, lengths, time_axis=time, batch_axis=1 - time)


def causal_conv(g, x):
    x, taps, gap = as_rank(g, x, 3), g.chance.randint(2, 5), g.chance.randint(1, 2)
    past = g.chance.choice([None, g.normal(*x.shape[:2], (taps - 1) * gap)])
    operands = [weights(g, x.size(1), 1, taps, depth=taps), g.normal(x.size(1))]
    operands += [] if past is None else [g.input(past)]
    activation = g.chance.choice(["none", "silu"])
    return g.op("CausalConvWithState", x, *operands, dilation=gap, activation=activation, outputs=2)


def linear_attention(g, x):
    batch, tokens, heads = g.chance.randint(1, 2), g.chance.randint(1, 6), g.chance.randint(1, 3)
    width, value_width = g.chance.choices([4, 8, 8, 13], k=2)
    queries, rule = g.chance.randint(1, 2) * heads, g.chance.randint(0, 3)

    def given(length, scale):
        return g.input(g.normal(batch, tokens, length, scale=scale))

    q, k, v = given(queries * width, 1), given(heads * width, 0.25), given(heads * value_width, 1)
    past = g.input(g.normal(batch, heads, width, value_width)) if g.chance.random() < 0.5 else None
    decay = given(heads * g.chance.choice([1, width]), 0.125) if rule & 1 else None
    beta = given(g.chance.choice([1, heads]), 0.5) if rule & 2 else None
    rule = ["linear", "gated", "delta", "gated_delta"][rule]
    attributes = {"q_num_heads": queries, "kv_num_heads": heads, "update_rule": rule}
    return g.op("LinearAttention", q, k, v, past, decay, beta, outputs=3, **attributes)


def unusual_recurrent(g, x):
    x = as_rank(g, x, 3)
    require(x.size(0) <= 9)
    kind, gates, count = g.chance.choice([("LSTM", 4, 3), ("GRU", 3, 2), ("RNN", 1, 1)])
    size, ways = g.chance.choice([3, 16]), g.chance.randint(1, 2)
    w, r = (weights(g, ways, gates * size, n, depth=4 * n) for n in (x.size(2), size))
    names = "Sigmoid Tanh Relu Softsign Softplus LeakyRelu Elu Affine ScaledTanh HardSigmoid"
    attributes = {
        "activations": g.chance.choices(names.split(), k=count * ways),
        "direction": "bidirectional" if ways == 2 else g.chance.choice(["forward", "reverse"]),
    }
    attributes |= g.chance.choice([{}, {"clip": 0.5}, {"input_forget": 1} if gates == 4 else {}])
    full = np.full(x.size(1), x.size(0), "i4")
    lengths = full if g.chance.random() < 0.3 else whole(g, x.size(0) + 1, x.size(1), dtype="i4")
    return g.op(
        kind, x, w, r, None, lengths, hidden_size=size, outputs=2 + gates // 4, **attributes
    )


def quantised_lstm(g, x):
    x, size = as_rank(g, x, 3), g.chance.choice([3, 16])
    require(x.size(0) <= 9)
    w, r = (g.numbers.integers(-100, 100, (1, n, 4 * size)).astype("i1") for n in (x.size(2), size))
    encodings = [np.float32([2**-8]), np.int8([3])] * 2
    return g.op("DynamicQuantizeLSTM", x, w, r, *[None] * 5, *encodings, hidden_size=size, **MS)


def roi_align(g, x):
    x, count = as_rank(g, x, 4), g.chance.randint(1, 9)
    corners = np.sort(g.numbers.integers(0, 8 * min(x.shape[2:]) - 2, (count, 2, 2)), 1) / 4
    return g.op(
        "RoiAlign",
        x,
        g.input(corners.reshape(count, 4).astype("f4")),
        whole(g, x.size(0), count),
        mode=g.chance.choice(["avg", "max"]),
        coordinate_transformation_mode=g.chance.choice(["half_pixel", "output_half_pixel"]),
        output_height=g.chance.choice([1, 2, 4]),
        output_width=g.chance.choice([1, 4]),
        sampling_ratio=g.chance.choice([1, 2]),
        spatial_scale=0.5,
    )


def affine_grid(g, x):
    sizes = [g.chance.randint(1, 3), 1, *g.chance.choices(SIZES[:10], k=g.chance.randint(2, 3))]
    theta = g.input(g.normal(sizes[0], len(sizes) - 2, len(sizes) - 1))
    return g.op("AffineGrid", theta, sizes, align_corners=g.chance.randint(0, 1))


def unpool(g, x):
    x = as_rank(g, x, 4)
    count = x.exact[0].size
    places = g.input(g.numbers.permutation(4 * count)[:count].reshape(x.shape))
    return g.op("MaxUnpool", x, places, kernel_shape=[2, 2], strides=[2, 2])


def col2im(g, x):
    sizes, block = g.chance.choices([4, 7, 12], k=2), g.chance.choices([1, 2, 3], k=2)
    stride, pad = g.chance.randint(1, 2), g.chance.randint(0, 1)
    count = np.prod([(n + 2 * pad - k) // stride + 1 for n, k in zip(sizes, block, strict=True)])
    columns = g.input(g.normal(2, g.chance.randint(1, 5) * np.prod(block), count))
    return g.op("Col2Im", columns, sizes, block, strides=[stride] * 2, pads=[pad] * 4)


def fourier(g, x):
    require(0 < x.rank <= 4 and max(x.shape) <= 300)
    if x.rank == 2 and x.size(1) >= 16 and g.chance.random() < 0.7:
        return g.op("STFT", x, 5, abs(g.normal(16)), onesided=g.chance.randint(0, 1))
    axis, onesided = g.chance.randrange(x.rank), g.chance.randint(0, 1)
    length = g.chance.choice([None, 8, 21])
    spectrum = g.op("DFT", g.op("Unsqueeze", x, [-1]), length, axis, onesided=onesided)
    return g.op("DFT", spectrum, length, axis, onesided=onesided, inverse=1)


def running(g, x):
    axis, kind = g.axis(x), g.chance.choice(["CumProd", "ReduceProd", "LogCumSumExp", "CumSum"])
    forms = {"exclusive": g.chance.randint(0, 1), "reverse": g.chance.randint(0, 1)}
    if kind == "LogCumSumExp":
        return g.op(kind, x, axis=axis)
    if kind == "CumSum":
        return g.op(kind, whole(g, 9, *x.shape, dtype="i4"), axis, **forms)
    near_one = g.op("Add", g.op("Mul", g.op("Tanh", x), 0.125), 1.0)
    require(x.size(axis) <= 40)
    return (
        g.op(kind, near_one, axis, **forms) if kind == "CumProd" else g.op(kind, near_one, [axis])
    )


def variance_norm(g, x):
    axes = g.chance.sample(range(x.rank), g.chance.randint(min(1, x.rank), x.rank))
    require(np.prod([x.size(axis) for axis in axes]) > 3)
    return g.op("MeanVarianceNormalization", x, axes=axes)


def embedding_norm(g, x):
    shape, width = (g.chance.randint(1, 3), g.chance.choice(SIZES[:12])), g.chance.choice([8, 33])
    has_segments = g.chance.randint(0, 1)
    return g.op(
        "EmbedLayerNormalization",
        whole(g, 50, *shape, dtype="i4"),
        whole(g, 2, *shape, dtype="i4") if has_segments else None,
        g.normal(50, width),
        g.normal(30, width),
        g.normal(2, width) if has_segments else None,
        g.normal(width),
        g.normal(width),
        whole(g, 2, *shape, dtype="i4"),
        outputs=3,
        **MS,
    )


def runtime_rotary(g, x):
    batch, tokens, pairs = g.chance.randint(1, 2), g.chance.randint(1, 9), g.chance.choice([4, 7])
    ids = whole(g, 9, *g.chance.choice([(1,), (batch, tokens)]))
    heads, tables = g.input(g.normal(batch, tokens, 6 * pairs)), g.normal(2, 20, pairs)
    return g.op("RotaryEmbedding", heads, ids, *tables, interleaved=g.chance.randint(0, 1), **MS)


def in_bfloat16(g, x):
    steps = [("Cast", ["x"], "narrow", {"to": 16}), ("Abs", ["narrow"], "size")]
    return g.nodes_at_once([*steps, ("Cast", ["size"], "wide", {"to": 1})], x=x, step=x.peak / 200)


def through_a_sequence(g, x):
    axis = g.axis(x)
    size = g.chance.randint(1, x.size(axis))
    steps = [("SplitToSequence", ["x", "size"], "parts", {"axis": axis})]
    steps += g.chance.choice(
        [
            [("SequenceAt", ["parts", "place"], "y")],
            [
                ("SequenceInsert", ["parts", "x", "place"], "more"),
                ("SequenceErase", ["more"], "fewer"),
                ("ConcatFromSequence", ["fewer"], "y", {"axis": axis}),
            ],
            [("Optional", ["x"], "maybe"), ("OptionalGetElement", ["maybe"], "y")],
        ]
    )
    place = g.chance.choice([0, -1])
    return g.op("Neg", g.nodes_at_once(steps, x=x, size=size, place=place))


def quantised_table(g, _):
    table = g.numbers.integers(0, 256, (30, g.chance.choice(SIZES))).astype("u1")
    steps = [
        ("Gather", ["table", "ids"], "codes"),
        ("DequantizeLinear", ["codes", "scale", "zero"], "y"),
    ]
    ids, zero = whole(g, 30, 2, g.chance.randint(1, 9)), np.uint8(g.chance.randint(0, 255))
    return g.nodes_at_once(steps, table=table, ids=ids, scale=1 / 64, zero=zero)


# They are swept, and never drawn for a mixed graph.
FAMILIES = dict.fromkeys(
    [
        *(einsum, outer_product, fused_matmul, grouped_matmul, nan_guard, infinite, cache_update),
        *(reverse_sequence, causal_conv, linear_attention, unusual_recurrent, quantised_lstm),
        *(roi_align, affine_grid, unpool, col2im, fourier, running, variance_norm, embedding_norm),
        *(runtime_rotary, in_bfloat16, through_a_sequence, quantised_table),
    ],
    0,
)
