"""QuantizeLinear and DequantizeLinear, as quantisers place them."""

import numpy as np

from tests.generator import arithmetic, layers, moves
from tests.generator.graph import SIZES, require


def pair(g, x, dtype=None):
    """Its range is that of the values."""
    dtype = dtype or g.chance.choice(["u1", "u1", "i1", "u2"])
    info = np.iinfo(dtype)
    low, high = min(0, *(a.min() for a in x.exact)), max(0, *(a.max() for a in x.exact))
    require(1e-2 < high - low < 1e3)
    scale = np.float32((high - low) / (info.max - info.min))
    zero_point = np.asarray(info.min + round(-low / scale), dtype)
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


def quantised_layer(g, x):
    dtype = g.chance.choice(["u1", "u1", "i1", "u2"])
    layer = g.chance.choice(
        [quantised_weights] * 5
        + [arithmetic.light, arithmetic.activation, layers.pool, moves.transpose, moves.cut]
    )
    y = layer(g, pair(g, x, dtype))
    return pair(g, g.op("Relu", y) if g.chance.random() < 0.3 else y, dtype)


def quantised_tiles(g, x):
    """A pool whose windows do not overlap, and whose result has a range of its own."""
    require(x.rank == 4)
    size = min(g.chance.choice([2, 3, 4, 6, 8, 12]), x.least(2), x.least(3))
    dtype = g.chance.choice(["u1", "u2"])
    op = g.chance.choice(["MaxPool", "AveragePool"])
    return pair(g, g.op(op, pair(g, x, dtype), kernel_shape=[size] * 2, strides=[size] * 2), dtype)


FAMILIES = {quantised_tiles: 0.5, pair: 1, quantised_weights: 3, quantised_layer: 3}
