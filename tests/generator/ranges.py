"""Values far from 1, which FP16 or int32 may not hold on the way to a result that is ordinary."""

import numpy as np
from onnx import TensorProto

from tests.generator import layers
from tests.generator.graph import require
from tests.generator.integers import as_float, whole_like
from tests.generator.quantised import dynamically_quantised


def scaled_through(g, x):
    factor = g.chance.choice([1e-7, 1e-4, 300.0, 3e4, 1e6, 1e9])
    y = g.op("Mul", x, factor)
    kind = g.chance.choice(["Relu", "dense", "square", "norm"])
    if kind == "norm":
        return layers.layer_norm(g, y)
    if kind == "square":
        y = g.op("Sqrt", g.op("Add", g.op("Mul", y, y), factor**2))
    else:
        y = g.op("Relu", y) if kind == "Relu" else layers.dense(g, y)
    return g.op("Div", y, factor)


def far_input(g, x):
    scale = g.chance.choice([2.0**-26, 2.0**-16, 2.0**13, 2.0**18, 2.0**32])
    far = g.input_like(x, lambda *shape: g.normal(*shape, scale=scale))
    return g.op("Mul", g.chance.choice([layers.dense, lambda _, y: y])(g, far), 1 / scale)


def log_with_floor(g, x):
    power = g.op("Relu", g.input_like(x, g.normal))
    floor = g.chance.choice([1e-5, 1e-7, 1e-10, 1e-20])
    return g.op("Log", g.op(g.chance.choice(["Max", "Clip", "Add"]), power, floor))


def position_code(g, x):
    first = g.chance.choice([0, 100, 3000, 100_000])
    ids = g.input_like(x, lambda *shape: first + np.arange(shape[0] if shape else 1)[:, None])
    rates = np.float32(4.0 ** -np.arange(g.chance.choice([4, 8])))
    # Powers of two keep the angles exact in FP32.
    angles = g.op(g.chance.choice(["Mul", "MatMul"]), as_float(g, ids), rates[None])
    return g.op(g.chance.choice(["Sin", "Cos"]), g.without_noise(angles))


def index_to_column(g, x):
    require(not x.error and x.exact[0].size > 1)
    index = as_float(g, g.op("ArgMax", g.op("Reshape", x, [-1])))
    width = float(g.chance.choice([4, 32, 64]))
    row = g.op("Floor", g.without_noise(g.op("Div", index, width)))
    return g.op("Sub", index, g.without_noise(g.op("Mul", row, width)))


def wide_integers(g, x):
    n = whole_like(g, x, 0, g.chance.choice([2**20, 2**31, 2**40]))
    kind = g.chance.choice(["Add", "Sub", "Mul", "CumSum", "ReduceSum", "Cast"])
    if kind == "Cast":
        return g.op("Mul", g.op(kind, n, to=TensorProto.FLOAT), 1 / n.peak if n.peak else 1.0)
    other = {"Add": n, "Sub": -(2**30), "Mul": 3, "CumSum": 0, "ReduceSum": [0]}[kind]
    return g.op(kind, n, other)


FAMILIES = dict.fromkeys(
    [scaled_through, far_input, log_with_floor, position_code, index_to_column, wide_integers], 0.4
)
SHOWN_BY_DATA = {scaled_through, far_input, wide_integers, dynamically_quantised}
