"""Products, windows, norms and the blocks that are made of them."""

import numpy as np
from onnx import TensorProto

from tests.generator.graph import CHANNELS, SIZES, require

MOST_MULTIPLY_ADDS = 3e7


def weights(g, *shape, depth):
    return g.normal(*shape, scale=depth**-0.5)


def maybe_bias(g, size):
    return [g.normal(size, scale=0.25)] * g.chance.randint(0, 1)


def spatial_rank(x):
    require(3 <= x.rank <= 5)
    return x.rank - 2


def window(g, x, kernels, dilates=True):
    """Attributes that are usually alike along each axis, and usually pad to keep the size."""
    rank = spatial_rank(x)

    def each(choices):
        drawn = g.chance.choices(choices, k=rank)
        return drawn[:1] * rank if g.chance.random() < 0.7 else drawn

    kernel, strides = each(kernels if rank < 3 else kernels[:4]), each([1, 1, 1, 2, 2, 3, 4])
    dilations = each([1] * 7 + [2, 3, 5]) if dilates else [1] * rank
    spans = [(taps - 1) * gap + 1 for taps, gap in zip(kernel, dilations, strict=True)]
    pads = g.chance.choice(
        [
            [0] * 2 * rank,
            [span // 2 for span in spans] * 2,
            [(span - 1) // 2 for span in spans] + [span // 2 for span in spans],
            [g.chance.randrange(span) for span in spans * 2],
        ]
    )
    return {"kernel_shape": kernel, "strides": strides, "pads": pads} | (
        {"dilations": dilations} if dilates else {}
    )


def conv_operands(g, x):
    """Its weights and its attributes."""
    attributes = window(g, x, [1, 3, 3, 2, 1, 3, 4, 5, 7, 11])
    channels = x.size(1)
    group = g.chance.choice([1, 1, 1, channels, 2 - channels % 2])
    filters = group * g.chance.choice([1, 1, 2] if group > 2 else CHANNELS)
    shape = [filters, channels // group, *attributes["kernel_shape"]]
    require(np.prod(shape) * x.exact[0].size / channels <= MOST_MULTIPLY_ADDS)
    return weights(g, *shape, depth=np.prod(shape[1:])), attributes | {"group": group}


def batch_norm(g, x):
    scale, bias, mean, variance = (g.normal(x.size(1), scale=0.5) for _ in range(4))
    return g.op("BatchNormalization", x, scale + 1, bias, mean, abs(variance) + 0.5)


def conv(g, x):
    w, attributes = conv_operands(g, x)
    y = g.op("Conv", x, w, *maybe_bias(g, len(w)), **attributes)
    return batch_norm(g, y) if g.chance.random() < 0.2 else y


def inverted_residual(g, x):
    """Its expanded tensor is too large to follow from the others, so it has an input of its own."""
    x = g.input_like(x, lambda *_: g.normal(1, 8, 40, 40))
    y = g.op("Relu", g.op("Conv", x, weights(g, 88, 8, 1, 1, depth=8), *maybe_bias(g, 88)))
    attributes = window(g, y, [3, 5])
    w = weights(g, 88, 1, *attributes["kernel_shape"], depth=16)
    return g.op("Conv", y, w, *maybe_bias(g, 88), group=88, **attributes)


def conv_transpose(g, x):
    attributes = window(g, x, [2, 3, 1, 2, 4, 8], dilates=False)
    attributes["output_padding"] = [g.chance.choice([0, 0, n - 1]) for n in attributes["strides"]]
    group = g.chance.choice([1, 1, 1, x.size(1)])
    shape = [x.size(1), 1 if group > 1 else g.chance.choice(CHANNELS), *attributes["kernel_shape"]]
    require(np.prod(shape[1:]) * x.exact[0].size <= MOST_MULTIPLY_ADDS)
    w = weights(g, *shape, depth=shape[0] // group)
    return g.op("ConvTranspose", x, w, *maybe_bias(g, group * shape[1]), group=group, **attributes)


def pool(g, x):
    kind = g.chance.choice(["MaxPool"] * 3 + ["AveragePool"] * 3 + ["LpPool"])
    attributes = window(g, x, [2, 3, 2, 1, 3, 4, 5, 7, 9, 13], dilates=False)
    attributes["ceil_mode"] = int(g.chance.random() < 0.2)
    if kind == "AveragePool":
        attributes["count_include_pad"] = g.chance.randint(0, 1)
    return g.op(kind, x, **attributes)


def squeeze_and_excite(g, x):
    ones = [1] * spatial_rank(x)
    pooled = g.op(g.chance.choice(["GlobalAveragePool", "GlobalMaxPool"]), x)
    w = weights(g, x.size(1), x.size(1), *ones, depth=x.size(1))
    return g.op("Mul", x, g.op("Sigmoid", g.op("Conv", pooled, w)))


def resize(g, x):
    factor = g.chance.choice([2, 2, 3, 0.5, 1.5])
    mapping = g.chance.choice(["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel"])
    return g.op(
        "Resize",
        x,
        None,
        np.float32([1, 1] + [factor] * spatial_rank(x)),
        mode=g.chance.choice(["nearest", "nearest", "linear", "linear", "cubic"]),
        coordinate_transformation_mode=mapping,
        nearest_mode="floor",
    )


def dense(g, x, columns=None):
    depth, columns = x.size(-1), columns or g.chance.choice(SIZES)
    w = weights(g, depth, columns, depth=depth)
    if x.rank == 2 and g.chance.random() < 0.5:
        return g.op("Gemm", x, w.T.copy(), *maybe_bias(g, columns), transB=1)
    y = g.op("MatMul", x, w)
    return g.op("Add", g.normal(columns, scale=0.25), y) if g.chance.random() < 0.5 else y


def pointwise_product(g, x):
    if x.rank != 4:
        return dense(g, x)
    return g.op("Conv", x, weights(g, g.chance.choice(CHANNELS), x.size(1), 1, 1, depth=x.size(1)))


def swap_last_two(g, x):
    require(x.rank > 1)
    return g.op("Transpose", x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])


def product(g, x):
    require(x.rank > 1 and x.exact[0].size * x.shape[-2] <= MOST_MULTIPLY_ADDS)
    kind = g.chance.choice(["values", "left_weights", "Einsum"])
    if kind == "left_weights":
        return g.op("MatMul", weights(g, g.chance.choice(SIZES), x.size(-2), depth=x.size(-2)), x)
    if kind == "Einsum":
        return g.op(kind, x, g.partner(x), equation="...ik,...jk->...ij")
    return g.op("MatMul", x, swap_last_two(g, g.partner(x)))


def masked_softmax(g, scores, kept, lowest):
    if g.chance.random() < 0.5:
        hidden = g.op("Equal", kept, 0)
        return g.op("Softmax", g.op("Where", hidden, lowest, scores))
    bias = g.op("Mul", g.op("Sub", 1.0, g.op("Cast", kept, to=TensorProto.FLOAT)), lowest)
    return g.op("Softmax", g.op("Add", scores, bias))


def attention(g, x):
    require(x.rank == 3 and x.shape[1] <= 130)
    heads, width = g.chance.choice([1, 2, 3]), g.chance.choice([4, 8, 20])

    def project(order):
        split = g.op("Reshape", dense(g, x, heads * width), [0, 0, heads, width])
        return g.op("Transpose", split, perm=order)

    scores = g.op("MatMul", project([0, 2, 1, 3]), project([0, 2, 3, 1]))
    scores = g.op("Div", scores, width**0.5)
    if g.chance.random() < 0.7:
        kept = g.input_like(x, lambda b, t, _: np.tile(np.arange(t) <= t // 2, (b, 1, 1, 1)) + 0)
        lowest = g.chance.choice([-1e4, -1e9, float(np.finfo("f4").min)])
        scores = masked_softmax(g, scores, kept, lowest)
    else:
        scores = g.op("Softmax", scores)
    mixed = g.op("Transpose", g.op("MatMul", scores, project([0, 2, 1, 3])), perm=[0, 2, 1, 3])
    return g.op("Reshape", mixed, [0, 0, -1])


def attention_op(g, x):
    """As ONNX Runtime's optimiser writes it, or as a decoder with a cache of float16 does."""
    require(x.rank == 3 and x.shape[1] <= 130)
    heads, width = g.chance.choice([1, 2, 3]), g.chance.choice([4, 8, 20])
    if g.chance.random() < 0.5:
        require(x.peak < 32)  # the noise does not reach its projection, which large scores magnify
        w = weights(g, x.size(-1), 3 * heads * width, depth=x.size(-1))
        bias = g.normal(3 * heads * width, scale=0.25)
        return g.op("Attention", x, w, bias, num_heads=heads, domain="com.microsoft")

    def cache():
        stored = g.input_like(x, lambda b, t, _: g.normal(b, t, heads * width).astype("f2"))
        return g.op("Cast", stored, to=1)

    query = dense(g, x, heads * width)
    return g.op("Attention", query, cache(), cache(), q_num_heads=heads, kv_num_heads=heads)


def layer_norm(g, x):
    gain, epsilon = g.normal(x.size(-1), scale=0.25) + 1, g.chance.choice([1e-5, 1e-6, 1e-12])
    kind = g.chance.choice(["op", "op", "layer", "rms", "length"])
    if kind == "op":
        return g.op("LayerNormalization", x, gain, *maybe_bias(g, len(gain)), epsilon=epsilon)
    if kind == "length":
        return g.op("Div", x, g.op("Clip", g.op("ReduceL2", x, [-1]), epsilon))
    if kind == "layer":
        x = g.op("Sub", x, g.op("ReduceMean", x, [-1]))
    root = g.op("Sqrt", g.op("Add", g.op("ReduceMean", g.op("Pow", x, 2.0), [-1]), epsilon))
    return g.op("Mul", g.op("Div", x, root), gain)


def channel_norm(g, x):
    spatial_rank(x)
    scale, bias = g.normal(x.size(1), scale=0.25) + 1, g.normal(x.size(1))
    kind = g.chance.choice(["batch", "instance", "group", "LRN"])
    if kind == "group":
        groups = g.chance.choice([n for n in (1, 2, 4, 8) if x.size(1) % n == 0])
        return g.op("GroupNormalization", x, scale, bias, num_groups=groups)
    if kind == "LRN":
        return g.op(kind, x, size=g.chance.choice([3, 5]), alpha=0.1)
    return batch_norm(g, x) if kind == "batch" else g.op("InstanceNormalization", x, scale, bias)


def recurrent(g, x):
    require(x.rank == 3)
    x = g.op("Transpose", x, perm=[1, 0, 2])
    require(x.shape[0] <= 20)
    kind, gates = g.chance.choice([("LSTM", 4), ("GRU", 3), ("RNN", 1)])
    size, ways = g.chance.choice([3, 16, 20]), g.chance.randint(1, 2)
    w, r = (weights(g, ways, gates * size, n, depth=2 * n) for n in (x.size(2), size))
    bias = g.chance.choice([[], [g.normal(ways, 2 * gates * size, scale=0.25)]])
    direction = "bidirectional" if ways == 2 else "forward"
    return g.op(kind, x, w, r, *bias, hidden_size=size, direction=direction)


FAMILIES = {
    conv: 14,
    conv_transpose: 3,
    pool: 6,
    squeeze_and_excite: 1,
    resize: 2,
    dense: 7,
    product: 3,
    attention: 4,
    attention_op: 1,
    layer_norm: 4,
    channel_norm: 3,
    recurrent: 2,
    inverted_residual: 0,
}
