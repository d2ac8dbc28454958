"""Values that leave the range of a narrow type."""

import numpy as np

from tests.cases.graphs.registry import case
from tests.cases.kit import Case, f32


@case
def l2_normalize_large_values():
    """A spelled-out L2 normalisation whose sum of squares does not fit in float16."""
    return Case(
        """(float[1,4] x) => (float[1,4] y) {
        norm = ReduceL2 <axes = [-1], keepdims = 1> (x)
        safe = Add(norm, epsilon)
        y = Div(x, safe)
    }""",
        epsilon=f32(1e-6),
    ).call({"x": [300, 400, 0, 0]}, [0.6, 0.8, 0, 0])


@case
def layer_norm_chain_large_values():
    """A spelled-out LayerNorm whose square does not fit in float16."""
    c = Case(
        """(float[1,1,4] x) => (float[1,1,4] y) {
        mean = ReduceMean <axes = [-1]> (x)
        centred = Sub(x, mean)
        square = Pow(centred, two)
        variance = ReduceMean <axes = [-1]> (square)
        safe = Add(variance, epsilon)
        deviation = Sqrt(safe)
        unit = Div(centred, deviation)
        scaled = Mul(unit, gain)
        y = Add(scaled, bias)
    }""",
        two=f32(2),
        epsilon=f32(1e-5),
        gain=f32([1] * 4),
        bias=f32([0.5] * 4),
    )
    return c.call({"x": [800, -800, 0, 0]}, [0.5 + 2**0.5, 0.5 - 2**0.5, 0.5, 0.5])


@case
def softmax_lowest_float_mask():
    """A mask built from the lowest float, first with partly and then with fully masked rows."""
    c = Case(
        """(float[2,4] x, float[2,4] keep) => (float[2,4] y) {
        drop = Sub(one, keep)
        mask = Mul(drop, lowest)
        masked = Add(x, mask)
        y = Softmax <axis = -1> (masked)
    }""",
        one=f32(1),
        lowest=np.finfo(np.float32).min,
    )
    x, low = [[1, 2, 3, 4]] * 2, 1 / (1 + np.e)
    first = [low, 1 - low, 0, 0]
    c.call({"x": x, "keep": [[1, 1, 0, 0], [0, 0, 1, 1]]}, [first, [0, 0, low, 1 - low]])
    return c.call({"x": x, "keep": [[1, 1, 0, 0], [0, 0, 0, 0]]}, [first, [0.25] * 4])


@case
def range_limit_beyond_float16():
    """A length summed from float data must stay exact where float16 cannot hold it."""
    c = Case(
        """(float[3] x) => (float[N] y) {
        whole = Ceil(x)
        limit = ReduceSum <keepdims = 0> (whole)
        y = Range(zero, limit, one)
    }""",
        zero=f32(0),
        one=f32(1),
    )
    for x, length in (([1024, 1024, 0.5], 2049), ([40000, 30000, 1], 70001), ([1, 1, 1], 3)):
        c.call({"x": x}, np.arange(length))
    return c
