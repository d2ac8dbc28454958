"""Integers and truth values: tokens, masks, positions and shape arithmetic."""

import numpy as np
from onnx import TensorProto, numpy_helper

from tests.generator.graph import SIZES, require
from tests.generator.moves import cut, size_of, transpose


def as_float(g, x):
    return g.op("Cast", x, to=TensorProto.FLOAT)


def whole_like(g, x, low, high, dtype="i8"):
    return g.input_like(x, lambda *shape: g.numbers.integers(low, high, shape).astype(dtype))


def embedding(g, x):
    require(x.rank in (2, 3))
    rows = g.chance.choice([7, 50, 300])
    ids = g.input_like(x, lambda *shape: g.numbers.integers(0, rows, shape[:-1]))
    if g.chance.random() < 0.2:
        return g.op("Add", x, g.op("OneHot", ids, x.size(-1), np.float32([0, 1])))
    if g.chance.random() < 0.3:
        real = g.op("Cast", g.op("Not", g.op("Equal", ids, 1)), to=TensorProto.INT64)
        ids, rows = g.op("Add", g.op("Mul", g.op("CumSum", real, -1), real), 1), ids.shape[-1] + 10
    return g.op("Add", x, g.op("Gather", g.normal(rows, x.size(-1)), ids))


def integer_arithmetic(g, x):
    dtype = g.chance.choice(["i8", "i8", "i4"])
    n = whole_like(g, x, -40, 40, dtype)
    for _ in range(g.chance.randint(1, 3)):
        kind = g.chance.choice(["Add", "Sub", "Mul", "Div", "Mod", "Max", "Abs", "Neg", "move"])
        if kind == "move":
            n = g.chance.choice([cut, transpose])(g, n)
        elif kind in ("Abs", "Neg"):
            n = g.op(kind, n)
        else:
            constant = np.asarray(g.chance.choice([2, 3, 4, 7]), dtype)
            n = g.op(kind, n, n if kind == "Add" and g.chance.random() < 0.5 else constant)
    if g.chance.random() < 0.3:
        n = g.op(g.chance.choice(["ReduceSum", "ReduceMax"]), n, [g.axis(n)])
    return as_float(g, n) if g.chance.random() < 0.7 else n


def logic(g, x):
    a, b = (g.op("Less", whole_like(g, x, 0, 4), 2) for _ in range(2))
    both = g.op(g.chance.choice(["And", "Or", "Xor", "Equal"]), a, b)
    return g.op("Where", both, x, g.partner(x))


def pixels(g, x):
    """As an image or a recording arrives."""
    dtype, high = g.chance.choice([("u1", 255), ("i2", 32767)])
    return g.op("Div", as_float(g, whole_like(g, x, 0, high, dtype)), float(high))


def positions(g, x):
    require(x.rank)
    length = g.op("Squeeze", size_of(g, x, x.rank - 1))
    places = as_float(g, g.op("Range", 0, length, 1))
    return g.op("Add", x, g.op("Div", places, as_float(g, length)))


def filled(g, x):
    number = numpy_helper.from_array(np.float32([g.chance.choice([0, 1, -2])]))
    full = g.op("ConstantOfShape", g.op("Shape", x), value=number)
    return (
        g.op("Concat", x, full, axis=g.axis(x)) if g.chance.random() < 0.5 else g.op("Sub", full, x)
    )


def keep_first(g, x):
    """An input's value decides a shape."""
    axis = g.axis(x)
    count = g.input(*(np.int64([g.chance.choice(SIZES)]) for _ in range(g.calls)))
    return g.op("Slice", x, [0], count, [axis])


def keep_flagged(g, x):
    """Only running tells the shape."""
    axis = g.axis(x)
    flags = g.input_like(x, lambda *shape: g.normal(shape[axis]) > -0.5)
    return g.op("Gather", x, g.op("Squeeze", g.op("NonZero", flags), [0]), axis=axis)


FAMILIES = {
    embedding: 3,
    integer_arithmetic: 2,
    logic: 1,
    pixels: 1,
    positions: 1,
    filled: 1,
    keep_first: 1,
    keep_flagged: 1,
}
