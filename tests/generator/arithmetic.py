"""Element-wise ops and reductions."""

import numpy as np
from onnx import TensorProto

from tests.generator.graph import require

ACTIVATIONS = """Relu Relu Sigmoid Tanh Gelu HardSwish HardSigmoid LeakyRelu Elu Selu Softplus Mish
    Softsign Erf Abs Neg Celu Atan Asinh"""
REDUCTIONS = "Sum Mean Mean Max Min L1 L2 SumSquare LogSumExp"


def no_op(g, x):
    kind = g.chance.choice(["Cast", "Cast", "Cast", "Identity", "Dropout", "CastLike"])
    if kind == "CastLike":
        return g.op(kind, x, 0.0)
    return g.op(kind, x, **({"to": TensorProto.FLOAT} if kind == "Cast" else {}))


def light(g, x):
    kind = g.chance.choice(["Relu", "Neg", "Abs", "Mul", "Add"])
    return g.op(kind, x, *([g.chance.choice([0.5, 3.0])] if kind in ("Mul", "Add") else []))


def activation(g, x):
    return g.op(g.chance.choice(ACTIVATIONS.split()), x)


def gate(g, x):
    return g.op("Mul", x, g.op(g.chance.choice(["Sigmoid", "HardSigmoid", "Tanh"]), x))


def spelled_gelu(g, x):
    if g.chance.random() < 0.5:
        curve = g.op("Erf", g.op("Div", x, 2**0.5))
    else:
        cubic = g.op("Add", x, g.op("Mul", g.op("Pow", x, 3.0), 0.044715))
        curve = g.op("Tanh", g.op("Mul", cubic, 0.7978845608))
    return g.op("Mul", g.op("Mul", x, g.op("Add", curve, 1.0)), 0.5)


def function(g, x):
    kind = g.chance.choice(
        ["Exp", "Sin", "Cos", "Sinh", "Cosh", "Log", "Sqrt", "Reciprocal", "Pow"]
    )
    if kind in ("Log", "Sqrt", "Reciprocal"):
        x = g.op("Add", g.op("Abs", x), g.chance.choice([0.125, 1.0]))
    if kind == "Pow":
        power = g.chance.choice([2.0, 2.0, 3.0, 0.5, 1.5, -1.0])
        return g.op(kind, x if power in (2, 3) else g.op("Add", g.op("Abs", x), 0.5), power)
    return g.op(kind, x)


def clip(g, x):
    return g.op("Clip", x, *g.chance.choice([(0.0, 6.0), (-1.0, 1.0), (None, 0.5), (-0.25,)]))


def with_constant(g, x):
    kind = g.chance.choice(["Add", "Add", "Sub", "Mul", "Mul", "Div", "Max", "Min", "PRelu"])
    constant = g.normal(*g.broadcast_shape(x))
    if kind == "Div":
        return g.op(kind, x, abs(constant) + np.float32(0.5))
    return g.op(kind, *([x, constant] if kind == "PRelu" else g.chance.sample([x, constant], 2)))


def combine(g, x):
    kind = g.chance.choice(["Add", "Add", "Sub", "Mul", "Div", "Max", "Min", "Sum", "Mean"])
    other = g.partner(x)
    if g.chance.random() < 0.3:
        other = g.op(g.chance.choice(["ReduceMean", "ReduceMax"]), other, [g.axis(x)])
    if kind == "Div":
        return g.op(kind, x, g.op("Add", g.op("Abs", other), 1.0))
    more = [g.partner(x)] if kind in ("Sum", "Mean", "Max") and g.chance.random() < 0.5 else []
    return g.op(kind, *g.chance.sample([x, other], 2), *more)


def condition_on(g, x):
    edge = g.chance.choice([0.0, 0.5, -1.0])
    require(g.is_clear(x, lambda array: abs(array - edge)))
    return g.op(g.chance.choice(["Greater", "Less", "GreaterOrEqual", "LessOrEqual"]), x, edge)


def select(g, x):
    if g.chance.random() < 0.5:
        condition = g.input_like(x, lambda *shape: g.normal(*shape) > 0)
    else:
        condition = condition_on(g, g.partner(x))
    if g.chance.random() < 0.3:
        condition = g.op("Not", condition)
    if g.chance.random() < 0.3:
        return g.op("Mul", x, g.op("Cast", condition, to=TensorProto.FLOAT))
    other = g.chance.choice([g.partner(x), 0.0, -2.0, g.normal(*g.broadcast_shape(x))])
    return g.op("Where", condition, *g.chance.sample([x, other], 2))


def rounding(g, x):
    """Also by way of another type."""
    require(g.is_clear(x, lambda array: abs(2 * array - np.round(2 * array)) / 2) and x.peak < 100)
    kind = g.chance.choice(["Floor", "Ceil", "Round", "Sign", "INT32", "INT64", "INT8", "BOOL"])
    if not kind.isupper():
        return g.op(kind, x)
    return g.op("Cast", g.op("Cast", x, to=getattr(TensorProto, kind)), to=TensorProto.FLOAT)


def other_float(g, x):
    kind = g.chance.choice([TensorProto.DOUBLE, TensorProto.FLOAT16])
    require(kind == TensorProto.DOUBLE or not x.error)
    inner = g.op(g.chance.choice(["Relu", "Neg", "Identity"]), g.op("Cast", x, to=kind))
    return g.op("Cast", inner, to=TensorProto.FLOAT)


def reduce(g, x):
    axes = sorted({g.axis(x) % x.rank for _ in range(g.chance.randint(1, 3))})
    kind = "Reduce" + g.chance.choice(REDUCTIONS.split())
    return g.op(kind, x, axes, keepdims=g.chance.choice([0, 1, 1]))


def cum_sum(g, x):
    flags = {name: int(g.chance.random() < 0.2) for name in ("exclusive", "reverse")}
    return g.op("CumSum", x, g.axis(x), **flags)


def softmax(g, x):
    axis = g.chance.choice([-1, -1, g.axis(x)])
    if g.chance.random() < 0.7:
        return g.op(g.chance.choice(["Softmax", "Softmax", "LogSoftmax"]), x, axis=axis)
    shifted = g.op("Sub", x, g.op("ReduceMax", x, [axis]))
    powers = g.op("Exp", shifted)
    total = g.op("ReduceSum", powers, [axis])
    if g.chance.random() < 0.3:
        return g.op("Sub", shifted, g.op("Log", total))
    return g.op("Div", powers, total)


def rank_elements(g, x):
    axis = g.axis(x)
    k, sign = g.chance.randint(1, min(x.least(axis), 12)), g.chance.choice([1, -1])

    def gaps(array):
        ranked = np.sort(np.moveaxis(sign * array, axis, -1))
        return np.diff(ranked[..., -k - 1 :])

    require(g.is_clear(x, gaps))
    if k > 1 or g.chance.random() < 0.3:
        _, places = g.op("TopK", x, [k], outputs=2, axis=axis, largest=int(sign > 0))
    else:
        last = g.chance.randint(0, 1)
        places = g.op("ArgMax" if sign > 0 else "ArgMin", x, axis=axis, select_last_index=last)
    if g.chance.random() < 0.5:
        return g.op("GatherElements", g.partner(x), places, axis=axis)
    return g.op("Cast", places, to=TensorProto.FLOAT)


FAMILIES = {
    no_op: 10,
    activation: 8,
    gate: 2,
    spelled_gelu: 1,
    function: 3,
    clip: 2,
    with_constant: 7,
    combine: 7,
    select: 3,
    rounding: 3,
    other_float: 1,
    reduce: 4,
    cum_sum: 1,
    softmax: 3,
    rank_elements: 2,
}
