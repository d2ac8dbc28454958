"""Ops that accelerators get wrong or cannot express."""

import numpy as np

from tests.cases.graphs.registry import case
from tests.cases.kit import Case, f32, i64, ramp


@case
def gather_shared_negative_index():
    """One constant index of -1 serves Gathers on axes of different lengths."""
    return Case(
        """(float[8,2] a, float[4,2] b) => (float[2] last_a, float[2] last_b) {
        last_a = Gather(a, k)
        last_b = Gather(b, k)
    }""",
        k=i64(-1),
    ).call({"a": ramp(8, 2), "b": ramp(4, 2)}, [14, 15], [6, 7])


@case
def cast_float_to_bool():
    """Both zeros cast to false and every other value to true."""
    c = Case(
        """(float[6] x) => (float[6] y) {
        nonzero = Cast <to = 9> (x)
        y = Where(nonzero, yes, no)
    }""",
        yes=f32(10),
        no=f32(20),
    )
    return c.call({"x": [0, -0.0, 1, 0.25, -3, 256]}, [20, 20, 10, 10, 10, 10])


@case
def transpose_rank6_windows():
    """A window partition that passes through rank 6."""
    c = Case(
        """(float[1,4,4,2] x) => (float[4,4,2] y) {
        split = Reshape(x, six)
        swapped = Transpose <perm = [0,1,3,2,4,5]> (split)
        y = Reshape(swapped, three)
    }""",
        six=i64([1, 2, 2, 2, 2, 2]),
        three=i64([4, 4, 2]),
    )
    starts = (0, 8, 4, 12, 16, 24, 20, 28)
    return c.call({"x": ramp(32)}, [np.arange(start, start + 4) for start in starts])


@case
def scalar_input_and_output():
    """Rank-0 tensors go in and come out as rank 0."""
    return Case("""(float[2,3] x, float s) => (float y) {
        scaled = Mul(x, s)
        total = ReduceSum <keepdims = 0> (scaled)
        y = Add(total, s)
    }""").call({"x": ramp(2, 3), "s": 2}, 32)


@case
def resize_nearest_rounding_modes():
    """Nearest, asymmetric Resize under each of the four rounding modes."""
    tens = {"floor": 4, "round_prefer_floor": 3, "round_prefer_ceil": 2, "ceil": 1}
    outputs = ", ".join(f"float[1,1,1,8] {mode}" for mode in tens)
    nodes = "".join(
        f"""
        {mode} = Resize <mode = "nearest", nearest_mode = "{mode}",
                         coordinate_transformation_mode = "asymmetric"> (x, "", "", sizes)
    """
        for mode in tens
    )
    c = Case(f"(float[1,1,1,2] x) => ({outputs}) {{{nodes}}}", sizes=i64([1, 1, 1, 8]))
    return c.call({"x": [10, 20]}, *([10] * n + [20] * (8 - n) for n in tens.values()))


def _average_pool_ceil_mode(opset):
    return Case(
        """(float[1,1,3,3] x) => (float[1,1,2,2] y) {
        y = AveragePool <kernel_shape = [2,2], strides = [2,2],
                         ceil_mode = 1, count_include_pad = 1> (x)
    }""",
        opset,
    ).call({"x": ramp(9)}, [2, 3.5, 6.5, 8])


@case
def average_pool_ceil_mode_opset17():
    """The overhang of a ceil-mode window is not padding and stays out of the divisor."""
    return _average_pool_ceil_mode(17)


@case
def average_pool_ceil_mode_opset19():
    """The same ceil-mode divisor in the later version of the op."""
    return _average_pool_ceil_mode(19)
