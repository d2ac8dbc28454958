"""A graph that is evaluated as it grows, a node at a time, on the reference backend.

Each value is computed twice: exactly, and with noise a little above the target's rounding added
after every op. A node whose two results drift apart is dropped, since rounding alone would spoil
it.
"""

import random
import re
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

import tensortap
from tests.cases.kit import MICROSOFT, Case

OPSET = 23
MASK = 9000  # a magnitude from which a value is not typical of its tensor
MOST_ELEMENTS = 150_000
SIZES = (1, 2, 3, 4, 5, 7, 8, 9, 13, 16, 17, 24, 28, 31, 32, 33, 39, 48, 64, 65, 100, 128, 257)
CHANNELS = (1, 2, 3, 4, 6, 8, 12, 16, 19, 32, 40, 64)
# A code may round the other way, so these results are never outputs.
GIVES_CODES = re.compile(r"\w*QuantizeLinear|QLinear\w+|\w+Integer")
# These round nothing.
EXACT_OPS = set(
    """Abs Cast Ceil Clip Concat ConstantOfShape DepthToSpace Dropout Expand Flatten Floor Gather
    GatherElements GatherND GlobalMaxPool Identity Max MaxPool Min Neg OneHot Pad Range ReduceMax
    ReduceMin Relu Reshape Round ScatterElements ScatterND Sign Slice SpaceToDepth Split
    Squeeze Tile
    TopK Transpose Trilu Unsqueeze Where""".split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Precision:
    noise: float  # of one op, relative to its results
    drift: float  # the most that noise may add up to, relative to the largest magnitude
    bound: float  # on the target's error


FP32 = Precision(noise=3e-7, drift=2e-5, bound=1e-4)
FP16 = Precision(noise=3e-4, drift=5e-3, bound=2e-2)
# For a graph in which a quantised tensor may round to the next step.
STEPPED = Precision(noise=0, drift=2e-2, bound=8e-2)


class Unfit(Exception):
    """The op does not suit its operands."""


def require(condition):
    if not condition:
        raise Unfit


@dataclass(eq=False)
class Value:
    name: str
    exact: list  # these two have an array for each call
    noisy: list
    is_stepped: bool = False

    @property
    def shape(self):
        return list(self.exact[0].shape)

    @property
    def rank(self):
        return self.exact[0].ndim

    @property
    def dtype(self):
        return self.exact[0].dtype

    @property
    def peak(self):
        return max(float(abs(x.astype("f8")).max(initial=0)) for x in self.exact)

    @property
    def error(self):
        """What the noise has come to."""
        pairs = zip(self.exact, self.noisy, strict=True)
        return max(float(abs(x.astype("f8") - y).max(initial=0)) for x, y in pairs)

    def least(self, axis):
        return min(x.shape[axis] for x in self.exact)

    def is_fixed(self, axis):
        return len({x.shape[axis] for x in self.exact}) == 1

    def size(self, axis):
        """The size of an axis that must be the same in every call."""
        require(-self.rank <= axis < self.rank and self.is_fixed(axis))
        return self.shape[axis]


def as_array(operand):
    if isinstance(operand, float):
        return np.asarray(operand, np.float32)
    return np.asarray(operand, np.int64 if isinstance(operand, int | list) else None)


def declare(name, arrays):
    shapes = zip(*(x.shape for x in arrays), strict=True)
    shape = [sizes[0] if len(set(sizes)) == 1 else None for sizes in shapes]
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(arrays[0].dtype), shape
    )


def model_of(nodes, inputs, outputs, constants):
    graph = helper.make_graph(nodes, "main", inputs, outputs, constants)
    imports = [helper.make_opsetid(*entry) for entry in [("", OPSET), *MICROSOFT]]
    return helper.make_model(graph, opset_imports=imports, ir_version=11)


class Graph:
    def __init__(self, seed, precision, changes_shapes=True):
        self.chance = random.Random(seed)
        self.numbers = np.random.default_rng(self.chance.getrandbits(64))
        self.precision = precision
        self.nodes, self.constants, self.inputs, self.values = [], [], [], []
        self.count = 0
        shapes = self._choose_shapes(changes_shapes and self.chance.random() < 0.4)
        self.calls = len(shapes)
        self.input(*(self.normal(*shape) for shape in shapes))

    def _choose_shapes(self, changes):
        while True:
            pick = self.chance.choice
            batch, length = pick([1, 1, 1, 2, 3]), pick([*SIZES, self.chance.randint(1, 1100)])
            shape, axis = pick(
                [
                    ([batch, pick(CHANNELS), pick(SIZES), pick(SIZES)], pick([0, 2, 3])),
                    ([batch, pick(CHANNELS), *[pick(SIZES)] * 2], pick([0, 2])),
                    ([batch, pick(CHANNELS), length], 2),
                    ([batch, length, pick(SIZES)], 1),
                    ([length, pick(SIZES)], 0),
                    ([pick(SIZES[:9]) for _ in range(self.chance.randint(1, 5))], 0),
                ]
            )
            if np.prod(shape) <= pick([2_000, 10_000, 40_000]):
                break
        other = list(shape)
        other[axis] = max(1, shape[axis] + pick([-3, -1, 1, 2, 8]))
        return [shape, other, shape] if changes else [shape]

    @property
    def floats(self):
        """Those that later ops may take. A mask of the lowest float would only overflow."""
        return [x for x in self.values if x.dtype == np.float32 and x.peak < 1e18]

    def name(self, letter):
        self.count += 1
        return f"{letter}{self.count}"

    def normal(self, *shape, scale=1.0):
        """Numbers that FP16 holds, at a scale that is a power of two."""
        numbers = np.asarray(self.numbers.standard_normal(shape)).astype("f2")
        return np.asarray(numbers.astype("f4") * 2 ** round(np.log2(scale)), "f4")

    def input(self, *arrays):
        value = Value(self.name("x"), list(arrays), list(arrays))
        self.inputs.append(value)
        self.values.append(value)
        return value

    def input_like(self, x, make):
        """`make` gives an array for each shape that `x` has."""
        return self.input(*(np.asarray(make(*array.shape)) for array in x.exact))

    def op(self, op_type, *operands, outputs=1, captures=(), step=0, **attributes):
        """An operand that is not a Value becomes a constant, and None is one that is left out.

        With `step`, a result may be off by that much.
        """
        names, constants = [], []
        for operand in operands:
            names.append(
                "" if operand is None else getattr(operand, "name", None) or self.name("c")
            )
            if operand is not None and not isinstance(operand, Value):
                constants.append(numpy_helper.from_array(as_array(operand), names[-1]))
        results = [self.name("t") for _ in range(outputs)]
        node = helper.make_node(op_type, names, results, f"{op_type}_{results[0]}", **attributes)
        given = {x.name: x for x in (*operands, *captures) if isinstance(x, Value)}
        values = self._evaluate([node], given, constants, step)
        self.nodes.append(node)
        self.constants += constants
        self.values += values
        return values[0] if outputs == 1 else values

    def nodes_at_once(self, steps, step=0, **operands):
        """For nodes between which a tensor is not finite, or of a type that NumPy lacks. A step is
        an op, its inputs, its output and any attributes. Gives the last one's result."""
        given = {x.name: x for x in operands.values() if isinstance(x, Value)}
        names = {key: getattr(x, "name", None) or self.name("c") for key, x in operands.items()}
        constants = [
            numpy_helper.from_array(as_array(x), names[key])
            for key, x in operands.items()
            if not isinstance(x, Value)
        ]
        nodes = []
        for op, inputs, output, *attributes in steps:
            names[output] = self.name("t")
            ends = [names[key] for key in inputs], [names[output]]
            nodes.append(helper.make_node(op, *ends, f"{op}_{names[output]}", **dict(*attributes)))
        (value,) = self._evaluate(nodes, given, constants, step)
        self.nodes += nodes
        self.constants += constants
        self.values.append(value)
        return value

    def _evaluate(self, nodes, given, constants, step):
        node = nodes[-1]
        inputs = [declare(name, x.exact) for name, x in given.items()]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output]
        model = model_of(nodes, inputs, outputs, constants).SerializeToString()
        has_noise = any(x.error for x in given.values())
        try:
            run = tensortap.Session(model, backend="reference", threads=1).run
            calls = range(self.calls)
            exact = [run(None, {name: x.exact[i] for name, x in given.items()}) for i in calls]
            noisy = exact
            if has_noise:
                noisy = [run(None, {name: x.noisy[i] for name, x in given.items()}) for i in calls]
        except tensortap.Error as error:
            raise Unfit from error
        is_stepped = bool(step) or any(x.is_stepped for x in given.values())
        values = []
        for i, name in enumerate(node.output):
            value = Value(name, [x[i] for x in exact], [x[i] for x in noisy], is_stepped)
            is_exact = all(each.op_type in EXACT_OPS for each in nodes)
            if (step or not is_exact) and value.dtype.kind == "f":
                value.noisy = [self._with_noise(x, step) for x in value.noisy]
            self._check(value)
            values.append(value)
        return values

    def _with_noise(self, x, step):
        require(x.size and np.isfinite(x).all())
        size = abs(x.astype("f8"))
        # A sum is off by a share of its terms, which are typically as large as its neighbours.
        typical = np.median(size[size < MASK]) if (size < MASK).any() else 0
        spread = self.precision.noise * (size + typical * (size > 0))
        noise = spread * self.numbers.standard_normal(x.shape)
        noisy = x + noise + step * self.numbers.integers(-1, 2, x.shape)
        return np.asarray(noisy.clip(-np.finfo(x.dtype).max, np.finfo(x.dtype).max), x.dtype)

    def _check(self, value):
        require(len({x.ndim for x in value.exact}) == 1 and value.rank <= 6)
        drift = (STEPPED if value.is_stepped else self.precision).drift
        for x, y in zip(value.exact, value.noisy, strict=True):
            require(0 < x.size <= MOST_ELEMENTS and x.shape == y.shape and np.isfinite(x).all())
            peak = float(abs(x.astype("f8")).max())
            require(abs(x.astype("f8") - y).max() <= (drift * peak if x.dtype.kind == "f" else 0))

    @staticmethod
    def without_noise(x):
        """For an op whose caller accounts for the noise itself."""
        return Value(x.name, x.exact, x.exact, x.is_stepped)

    def is_clear(self, x, distances):
        """Whether rounding cannot change a decision on `x`. `distances` maps its elements to how
        far each is from the nearest edge."""
        margin = 8 * x.error
        return not margin or all(distances(array).min(initial=np.inf) > margin for array in x.exact)

    def attempt(self, family, x):
        """Adds a family's nodes, or nothing."""
        lists = (self.nodes, self.constants, self.inputs, self.values)
        lengths = [len(items) for items in lists]
        try:
            family(self, x)
        except Unfit:
            for items, length in zip(lists, lengths, strict=True):
                del items[length:]
        return len(self.nodes) > lengths[0]

    def grow(self, weights, steps):
        for _ in range(20 * steps):
            (family,) = self.chance.choices(list(weights), list(weights.values()))
            recent = self.chance.choice([1, 1, 1, 3, 100])
            steps -= self.attempt(family, self.chance.choice(self.floats[-recent:]))
            if not steps:
                return

    def axis(self, x):
        require(x.rank)
        return self.chance.randrange(x.rank) - self.chance.choice([0, x.rank])

    def partner(self, x):
        """A float value with the shapes of `x`: an earlier one, or a new input."""
        shapes = [array.shape for array in x.exact]
        alike = [y for y in self.floats if [array.shape for array in y.exact] == shapes]
        if self.chance.random() < 0.8:
            return self.chance.choice(alike)
        return self.input_like(x, self.normal)

    def broadcast_shape(self, x):
        """A shape that broadcasts to that of `x` in every call."""
        kept = [x.is_fixed(i) and self.chance.random() < 0.5 for i in range(x.rank)]
        shape = [size if is_kept else 1 for size, is_kept in zip(x.shape, kept, strict=True)]
        return shape[self.chance.randint(0, x.rank) :]

    @property
    def bound(self):
        is_stepped = any(x.is_stepped for x in self.values)
        return (STEPPED if is_stepped else self.precision).bound

    def case(self):
        """Every result that nothing reads is an output, and so are a few that something does."""
        read = {name for node in self.nodes for name in node.input}
        quantised = [node for node in self.nodes if GIVES_CODES.fullmatch(node.op_type)]
        codes = {name for node in quantised for name in node.output}
        results = [x for x in self.values if x not in self.inputs and x.name not in codes]
        outputs = [x for x in results if x.name not in read or self.chance.random() < 0.08]
        case = Case("() => () {}")
        case.model = model_of(
            self.nodes,
            [declare(x.name, x.exact) for x in self.inputs],
            [declare(x.name, x.exact) for x in outputs],
            self.constants,
        )
        for i in range(self.calls):
            case.call({x.name: x.exact[i] for x in self.inputs}, *(x.exact[i] for x in outputs))
        return case
