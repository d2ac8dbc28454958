"""Shapes that depend on values."""

import numpy as np

from tests.cases.graphs.registry import case
from tests.cases.kit import Case, f32, i64, ramp


def _range_calls(c):
    for limit in (3, 13, 13, 2, 5):
        c.call({"limit": limit}, np.arange(limit))
    return c


@case
def range_int_limit():
    """The output length follows an integer input as it grows, repeats and shrinks."""
    return _range_calls(
        Case(
            """(int64 limit) => (int64[N] y) {
        y = Range(zero, limit, one)
    }""",
            zero=i64(0),
            one=i64(1),
        )
    )


@case
def range_float_limit():
    """The output length follows a float input as it grows, repeats and shrinks."""
    return _range_calls(
        Case(
            """(float limit) => (float[N] y) {
        y = Range(zero, limit, one)
    }""",
            zero=f32(0),
            one=f32(1),
        )
    )


@case
def range_int_limit_cast_to_float():
    """The output length follows an integer input through a Cast to float."""
    return _range_calls(
        Case(
            """(int64 limit) => (float[N] y) {
        end = Cast <to = 1> (limit)
        y = Range(zero, end, one)
    }""",
            zero=f32(0),
            one=f32(1),
        )
    )


@case
def range_fractional_bounds():
    """Limits with the same integer part can give different lengths, including zero."""
    c = Case(
        """(float limit) => (float[N] y) {
        y = Range(start, limit, one)
    }""",
        start=f32(1.5),
        one=f32(1),
    )
    for limit, length in ((5, 4), (5.75, 5), (5.25, 4), (1.5, 0), (5, 4)):
        c.call({"limit": limit}, 1.5 + np.arange(length))
    return c


@case
def expand_runtime_shape():
    """Expand and ConstantOfShape follow the values of a shape input."""
    c = Case("""(float[1,1] x, int64[2] shape) => (float[H,W] expanded, float[H,W] filled) {
        expanded = Expand(x, shape)
        filled = ConstantOfShape <value = float[1] {7}> (shape)
    }""")
    for shape in ([1, 4], [1, 6], [6, 1], [1, 4]):
        c.call({"x": 1, "shape": shape}, np.ones(shape), np.full(shape, 7))
    return c


@case
def topk_after_nonzero():
    """TopK with a run-time k over a data-dependent, possibly empty, selection."""
    c = Case(
        """(float[4] x, int64[1] k) => (float[K] values, int64[K] indices) {
        above = Greater(x, half)
        found = NonZero(above)
        positions = Reshape(found, flat)
        kept = Gather(x, positions)
        count = Shape(kept)
        wanted = Min(count, k)
        values, indices = TopK(kept, wanted)
    }""",
        half=f32(0.5),
        flat=i64([-1]),
    )
    x = [0.9, 0.1, 0.7, 0.8]
    c.call({"x": x, "k": 2}, [0.9, 0.8], [0, 2])
    c.call({"x": x, "k": 3}, [0.9, 0.8, 0.7], [0, 2, 1])
    c.call({"x": [0.1, 0.6, 0.2, 0.3], "k": 3}, [0.6], [0])
    c.call({"x": [0, 0, 0, 0], "k": 3}, [], [])
    return c.call({"x": x, "k": 2}, [0.9, 0.8], [0, 2])


@case
def concat_empty_cache():
    """A key-value cache that starts empty, grows, and is emptied again."""
    c = Case(
        """(float[1,1,P,2] past, float[1,1,1,2] new)
             => (float[1,1,T,2] present, float[1,1,2] total) {
        present = Concat <axis = 2> (past, new)
        total = ReduceSum <keepdims = 0> (present, axes)
    }""",
        axes=i64([2]),
    )
    empty = np.zeros((1, 1, 0, 2))
    c.call({"past": empty, "new": [1, 2]}, [[[[1, 2]]]], [1, 2])
    c.call({"past": [[[[1, 2]]]], "new": [3, 4]}, [[[[1, 2], [3, 4]]]], [4, 6])
    return c.call({"past": empty, "new": [5, 6]}, [[[[5, 6]]]], [5, 6])


@case
def if_branches_differ_in_rank():
    """The rank of an If's output changes from call to call."""
    c = Case(
        """(float[2,C,3] x) => (float[] y) {
        shape = Shape(x)
        channels = Gather(shape, one)
        single = Equal(channels, one)
        y = If(single) <
            then_branch = squeeze () => (float[] squeezed) { squeezed = Squeeze(x, axes) },
            else_branch = keep () => (float[] kept) { kept = Identity(x) }>
    }""",
        one=i64(1),
        axes=i64([1]),
    )
    for channels, shape in ((1, (2, 3)), (2, (2, 2, 3)), (1, (2, 3))):
        c.call({"x": ramp(2, channels, 3)}, ramp(*shape))
    return c


@case
def dim_names_untrue():
    """Unrelated dimensions share one name, which must not be taken to mean that they are equal."""
    c = Case("""(float[None] a, float[None] b) => (float[M] y) <float[None] t, float[None] u> {
        t = Neg(a)
        total = ReduceSum(t)
        u = Add(b, total)
        y = Neg(u)
    }""")
    c.call({"a": [1, 2], "b": [10, 20, 30]}, [-7, -17, -27])
    return c.call({"a": [1, 2, 3], "b": [10]}, [-4])
