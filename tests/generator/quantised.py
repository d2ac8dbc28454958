"""QuantizeLinear and DequantizeLinear, as quantisers place them."""

import numpy as np

from tests.generator import arithmetic, layers, moves
from tests.generator.graph import SIZES, require


def encoding(x, dtype):
    """The scale and zero point whose range is that of the values."""
    info = np.iinfo(dtype)
    low, high = min(0, *(a.min() for a in x.exact)), max(0, *(a.max() for a in x.exact))
    require(1e-2 < high - low < 1e3)
    scale = np.float32((high - low) / (info.max - info.min))
    return scale, np.asarray(info.min + round(-low / scale), dtype)


def pair(g, x, dtype=None):
    return rounded(g, x, *encoding(x, dtype or g.chance.choice(["u1", "u1", "i1", "u2"])))


def rounded(g, x, scale, zero_point):
    codes = g.op("QuantizeLinear", g.without_noise(x), scale, zero_point)
    return g.op("DequantizeLinear", codes, scale, zero_point, step=float(scale) + x.error)


def dequantised(g, w, axis):
    others = tuple(i for i in range(w.ndim) if i != axis)
    scale = abs(w).max(g.chance.choice([others, None]), keepdims=True) / 127 + np.float32(1e-6)
    codes = np.round(w / scale).astype("i1")
    scale = scale.reshape([] if scale.size == 1 else [-1])
    return g.op("DequantizeLinear", codes, scale, np.zeros(scale.shape, "i1"), axis=axis)


def quantised_weights(g, x):
    if x.rank > 2 and g.chance.random() < 0.5:
        w, attributes = layers.conv_operands(g, x)
        return g.op("Conv", x, dequantised(g, w, 0), *layers.maybe_bias(g, len(w)), **attributes)
    w = layers.weights(g, x.size(-1), g.chance.choice(SIZES), depth=x.size(-1))
    return g.op("MatMul", x, dequantised(g, w, 1))


def large_quantised_weights(g, x):
    """Enough weights to stay codes on the CPU, with and without zero points."""
    depth, columns = 128, g.chance.choice([128, 136, 200])
    require(x.rank == 2 and x.size(0) <= 64)
    wide = g.op("MatMul", x, layers.weights(g, x.size(-1), depth, depth=x.size(-1)))
    w = layers.weights(g, columns, depth, depth=depth)
    if g.chance.random() < 0.5:
        return g.op("Gemm", wide, dequantised(g, w, 0), *layers.maybe_bias(g, columns), transB=1)
    scale = abs(w).max(1) / 100
    zero_point = np.arange(columns, dtype="u1") % 9 + 120
    codes = (np.round(w / scale[:, None]) + zero_point[:, None]).astype("u1")
    return g.op("Gemm", wide, g.op("DequantizeLinear", codes, scale, zero_point, axis=0), transB=1)


def quantised_layer(g, x):
    dtype = g.chance.choice(["u1", "u1", "i1", "u2"])
    layer = g.chance.choice(
        [quantised_weights] * 5
        + [arithmetic.light, arithmetic.activation, layers.pool, moves.transpose, moves.cut]
    )
    y = layer(g, pair(g, x, dtype))
    clamp = g.chance.choice([None, None, None, ["Relu"], ["Relu"], ["Clip", 0.25, 6.0]])
    return pair(g, g.op(clamp[0], y, *clamp[1:]) if clamp else y, dtype)


def quantised_tiles(g, x):
    """A pool whose windows do not overlap, and whose result has a range of its own."""
    require(x.rank == 4)
    size = min(g.chance.choice([2, 3, 4, 6, 8, 12]), x.least(2), x.least(3))
    dtype = g.chance.choice(["u1", "u2"])
    op = g.chance.choice(["MaxPool", "AveragePool"])
    return pair(g, g.op(op, pair(g, x, dtype), kernel_shape=[size] * 2, strides=[size] * 2), dtype)


def quantised_join(g, x):
    """Two branches meet before a product. Some quantisers give all three one encoding."""
    dtype = g.chance.choice(["u1", "u1", "i1", "u2"])
    x = pair(g, quantised_weights(g, pair(g, x, dtype)), dtype)
    shared = encoding(x, dtype) if g.chance.random() < 0.5 else None

    def encoded(y):
        return rounded(g, y, *shared) if shared else pair(g, y, dtype)

    op = g.chance.choice(["Add", "Sub", "Mul", "Max", "Min"])
    joined = encoded(g.op(op, encoded(x), encoded(g.input_like(x, g.normal))))
    return pair(g, quantised_weights(g, joined), dtype)


def integer_operands(g, x):
    """Whether the product is a Conv, then its weights' codes and scale, and its attributes."""
    is_conv = x.rank > 2 and g.chance.random() < 0.6
    if is_conv:
        w, attributes = layers.conv_operands(g, x)
    else:
        w, attributes = layers.weights(g, x.size(-1), g.chance.choice(SIZES), depth=x.size(-1)), {}
    scale = np.float32(abs(w).max() / 127 + 1e-6)
    return is_conv, np.round(w / scale).astype("i1"), scale, attributes


def qlinear_op(g, x):
    """The operator-oriented form, in which each op reads and writes codes."""
    scale, zero_point = encoding(x, "u1")
    operand = (g.op("QuantizeLinear", g.without_noise(x), scale, zero_point), scale, zero_point)
    result = (np.float32(2 * scale), np.uint8(128))
    if g.chance.random() < 0.3:
        codes = g.op("QLinearAdd", *operand, *operand, *result, domain="com.microsoft")
    else:
        is_conv, w, w_scale, attributes = integer_operands(g, x)
        op = "QLinearConv" if is_conv else "QLinearMatMul"
        codes = g.op(op, *operand, w, w_scale, np.int8(0), *result, **attributes)
    return g.op("DequantizeLinear", codes, *result, step=float(result[0]) + 2 * x.error)


def dynamically_quantised(g, x):
    scale, _ = encoding(x, "u1")
    step = float(scale) + 2 * x.error
    is_conv, w, w_scale, attributes = integer_operands(g, x)
    x = g.without_noise(x)
    if not is_conv and g.chance.random() < 0.5:
        return g.op("DynamicQuantizeMatMul", x, w, w_scale, step=step, domain="com.microsoft")
    codes, x_scale, zero_point = g.op("DynamicQuantizeLinear", x, outputs=3)
    op = "ConvInteger" if is_conv else "MatMulInteger"
    sums = g.op(op, codes, w, zero_point, **attributes)
    floats = g.op("Cast", sums, to=1, step=step / float(scale * w_scale))
    return g.op("Mul", floats, g.op("Mul", x_scale, w_scale))


FAMILIES = {
    quantised_tiles: 0.5,
    pair: 1,
    quantised_weights: 3,
    large_quantised_weights: 2,
    quantised_layer: 3,
    qlinear_op: 1.5,
    dynamically_quantised: 1.5,
    quantised_join: 0,  # only swept
}
