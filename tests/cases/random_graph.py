"""Seeded random graphs whose shapes follow their inputs' shapes and values."""

import numpy as np

from tests.cases.kit import Case, f32, i64, normal

CHANNELS = 5


class RandomGraph:
    """Every tensor is [batch, CHANNELS, length]. Those in one family have the same length."""

    def __init__(self, chance):
        self.chance = chance
        self.lines = []
        self.constants = {}
        self.families = [["x"]]
        for _ in range(chance.randint(4, 12)):
            family = chance.choice(self.families[-2:])
            source = chance.choice(family[-3:])
            if chance.random() < 0.3:
                self.families.append([chance.choice(RESIZERS)(self, source)])
            else:
                family.append(chance.choice(LAYERS)(self, source, chance.choice(family)))

    def op(self, head, *operands):
        """Operands are tensor names; anything else becomes an initializer."""
        names = [x if isinstance(x, str) else self._constant(x) for x in operands]
        result = f"t{len(self.lines)}"
        self.lines.append(f"{result} = {head} ({', '.join(names)})")
        return result

    def _constant(self, value):
        name = f"c{len(self.constants)}"
        self.constants[name] = value
        return name

    def weights(self, *shape):
        return normal(*shape, seed=len(self.constants)) / 3

    def case(self):
        """Its calls repeat shapes and values, each without the other. They have no answers."""
        inputs = f"float[B,{CHANNELS},L] x, int64[1] k, float limit, float[3] flags"
        outputs = [family[-1] for family in self.families if family[-1] != "x"]
        case = Case(
            f"({inputs}) => ({', '.join(outputs)}) {{ {' '.join(self.lines)} }}", **self.constants
        )
        pick = self.chance.choice
        for seed in range(8):
            x = normal(pick([1, 1, 2]), CHANNELS, pick([3, 3, 10]), seed=seed)
            flags = pick([[1, 0, 0], [0, 1, 0], [0, 2, 3]])
            given = {"x": x, "k": pick([1, 2]), "limit": pick([2, 2.5, 3]), "flags": flags}
            case.call(given, *[f32(0)] * len(outputs))
        return case


def conv(g, x, _):
    groups = g.chance.choice([1, CHANNELS])
    w = g.weights(CHANNELS, CHANNELS // groups, 3)
    return g.op(f"Conv <pads = [1, 1], group = {groups}>", x, w, g.weights(CHANNELS))


def residual_block(g, x, other):
    statistics = [g.weights(CHANNELS) for _ in range(3)] + [f32(np.ones(CHANNELS))]
    return g.op("Relu", g.op("Add", g.op("BatchNormalization", conv(g, x, x), *statistics), other))


def dense(g, x, _):
    swap = "Transpose <perm = [0, 2, 1]>"
    product = g.op("MatMul", g.op(swap, x), g.weights(CHANNELS, CHANNELS))
    return g.op(swap, g.op("Add", product, g.weights(CHANNELS)))


def attention(g, x, other):
    scores = g.op("MatMul", g.op("Transpose <perm = [0, 2, 1]>", x), other)
    return g.op("MatMul", x, g.op("Softmax", g.op("Tanh", scores)))


def layer_norm(g, x, _):
    mean = f"ReduceMean <axes = [{g.chance.choice([1, -1])}]>"
    centred = g.op("Sub", x, g.op(mean, x))
    variance = g.op(mean, g.op("Pow", centred, f32(2)))
    unit = g.op("Div", centred, g.op("Sqrt", g.op("Add", variance, f32(0.5))))
    return g.op("Mul", unit, g.weights(CHANNELS, 1))


def activation(g, x, _):
    return g.op(g.chance.choice(["Relu", "Sigmoid", "Tanh", "HardSwish", "Neg", "Identity"]), x)


def combine(g, x, other):
    operand = g.chance.choice(
        [other, other, g.weights(CHANNELS, 1), "limit", g.op("GlobalAveragePool", x)]
    )
    return g.op(g.chance.choice(["Add", "Sub", "Mul", "Max"]), x, operand)


def flatten_and_restore(g, x, _):
    return g.op("Reshape", g.op("Tanh", g.op("Flatten", x)), g.op("Shape", x))


def pool(g, x):
    return g.op("MaxPool <kernel_shape = [2], strides = [2], pads = [1, 0]>", x)


def keep_first_k(g, x):
    return g.op("Slice", x, i64([0]), "k", i64([2]))


def pad_by_k(g, x):
    return g.op("Pad", x, g.op("Concat <axis = 0>", i64([0] * 5), "k"))


def stretch_to_limit(g, x):
    return g.op("Mul", g.op("GlobalMaxPool", x), g.op("Range", f32(0), "limit", f32(1)))


def repeat_for_each_flag(g, x):
    found = g.op("Cast <to = 1>", g.op("NonZero", "flags"))
    return g.op("Add", g.op("GlobalAveragePool", x), found)


def branch_on_k(g, x):
    n = len(g.lines)
    joined = f"a () => (p{n}) {{ p{n} = Concat <axis = 2> ({x}, {x}) }}"
    negated = f"b () => (q{n}) {{ q{n} = Neg({x}) }}"
    return g.op(f"If <then_branch = {joined}, else_branch = {negated}>", g.op("Equal", "k", i64(1)))


LAYERS = [
    conv,
    residual_block,
    dense,
    attention,
    layer_norm,
    activation,
    combine,
    flatten_and_restore,
]
RESIZERS = [pool, keep_first_k, pad_by_k, stretch_to_limit, repeat_for_each_flag, branch_on_k]
