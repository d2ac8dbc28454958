"""Seeded sweeps of the arithmetic that is lowered to QNN, wholly on the NPU."""

import random

import numpy as np
import pytest

from tests.cases.kit import MICROSOFT, Case, f32, i64, normal, peer_case
from tests.e2e.program import release

INTEGERS = ["i1", "u1", "i2", "u2", "i4"]


def any_shape(chance, least=1, most=6):
    sizes = [1, 2, 3, 5]
    shape = [chance.choice(sizes) for _ in range(chance.randint(least, most))]
    shape[chance.randrange(len(shape))] = chance.choice([*sizes, 9, 33, 70])
    return shape


def broadcastable(chance, shape):
    """Ones in a single run of axes, so that the axes always merge into few enough."""
    begin, end = sorted(chance.randint(0, len(shape)) for _ in range(2))
    sizes = shape[:begin] + [1] * (end - begin) + shape[end:]
    return sizes[end:] if begin == 0 else sizes


def exact(*shape, seed=0):
    """Numbers that FP16 holds, with many ties."""
    return f32(np.round(normal(*shape, seed=seed) * 4) / 4)


def whole(chance, dtype, shape, limit=2**31):
    info = np.iinfo(dtype)
    numbers = np.random.default_rng(chance.getrandbits(32))
    return np.asarray(numbers.integers(max(info.min, -limit), min(info.max, limit), shape), dtype)


def in_either_layout(chance, nodes, inputs, outputs="y", opset=20, **constants):
    """A pool that changes nothing may come first, and hands `x` on channels-last."""
    if inputs["x"].ndim == 4 and chance.random() < 0.7:
        inputs["image"] = inputs.pop("x")
        nodes = "x = MaxPool <kernel_shape = [1,1]> (image) " + nodes
    return peer_case(nodes, inputs, outputs, opset, MICROSOFT, **constants)


def image_or_any(chance, least=1):
    return chance.choice([any_shape(chance, 4, 4), any_shape(chance, least)])


def functions(chance):
    domains = {
        (-9, 9): "Ceil Floor Round Sign Atan Sinh Cosh Erf Softplus Mish Softsign Elu Selu Celu",
        (-3, 3): "Sin Cos Erf Shrink ThresholdedRelu Gelu com.microsoft.QuickGelu",
        (-2000, 2000): "Ceil Floor Round Atan Asinh Erf Softplus Mish Softsign Elu Selu Celu",
        (-0.01, 0.01): "Asin Atan Sinh Asinh Atanh Erf Celu",
        (-0.99, 0.99): "Atanh Asinh",
        (-1, 1): "Asin Acos",
        (1, 5000): "Acosh Log Reciprocal",
        (0.01, 2): "Log Reciprocal",
    }
    for bounds, ops in domains.items():
        for op in ops.split():
            shape = any_shape(chance)
            x = np.linspace(*bounds, 8 * np.prod(shape)).reshape(*shape[:-1], -1)
            yield peer_case(f"y = {op}(x)", {"x": f32(x.astype("f2"))}, "y", 20, MICROSOFT)


def broadcasts(chance):
    nodes = ["Sum(x, a, b)", "Max(x, a, b)", "Min(b, x, a)", "Mean(x, x, x)", "PRelu(x, a)"]
    nodes += [f"{op}(x, a)" for op in ["Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"]]
    nodes += [f"{op}(p, q)" for op in ["And", "Or", "Xor", "Equal"]]
    nodes += [
        "Not(p)",
        "Where(q, x, a)",
        "Cast <to = 9> (x)",
        "Pow(x, high)",
        "Pow(x, whole)",
        "Clip(x, low, high)",
        "Clip(x, high, low)",
        "Pow(x, n)",
    ]
    for node in nodes * 3:
        shape = image_or_any(chance)
        other = broadcastable(chance, shape)
        inputs, constants = {"x": exact(*shape)}, {"zero": f32(0)}
        operands = {"a": exact(*other, seed=1), "b": exact(*shape, seed=2)}
        operands |= {"low": f32(-0.5), "high": f32(1), "n": i64(chance.randint(0, 4))}
        operands["whole"] = f32(chance.randint(2, 4))
        chance.choice([inputs, constants]).update(operands)
        text = f"p = Less(x, zero) q = Cast <to = 9> (a) y = {node}"
        yield in_either_layout(chance, text, inputs, **constants)


def integers(chance):
    for dtype in INTEGERS:
        for op in ["Add", "Sub", "Mul", "Div", "Mod", "Max", "Min", "Less", "Equal", "Abs", "Neg"]:
            if (op, dtype) == ("Mul", "u2"):
                continue
            if (op in ("Max", "Min") and dtype[1] == "2") or (op == "Neg" and dtype[0] == "u"):
                continue
            # An int32 that overflows saturates.
            limit = {"Add": 2**30, "Sub": 2**30, "Mul": 46000}.get(op, 2**31)
            a = whole(chance, dtype, [3, 40], limit)
            b = whole(chance, dtype, [3, 40], 100 if op in ("Div", "Mod") else limit) | 1
            operands = "a" if op in ("Abs", "Neg") else "a, b"
            inputs = {"a": a, "b": a ^ (b >> 1 & 1) if op in ("Less", "Equal") else b}
            yield peer_case(f"y = {op}({operands})", inputs, opset=20)
    for node in ["Div", "Mod", "Mod <fmod = 1>"]:
        for divisor in [2, 256, -4, 7, [8, -2]]:
            yield peer_case(
                f"y = {node} (a, b)", {"a": whole(chance, "i8", [20, 2])}, b=i64(divisor)
            )
    a, b = (whole(chance, "i8", [50]) for _ in range(2))
    yield peer_case("c = Less(a, b) y = Where(c, a, b)", {"a": a, "b": b})
    yield peer_case("y = Clip(a, low, high)", {"a": a}, low=i64(-(2**29) - 1), high=i64(2**29 + 1))
    for node in ["ReduceMax(a)", "ReduceMin(a)", "CumSum(a, axis)"]:
        yield peer_case(f"y = {node}", {"a": whole(chance, "i4", [2, 30], 2**25)}, axis=i64(1))


def casts(chance):
    numbers = {"f4": 1, "u1": 2, "i1": 3, "u2": 4, "i2": 5, "i4": 6, "i8": 7, "?": 9}
    for source in numbers:
        for target, number in numbers.items():
            if source == "f4":
                x = np.linspace(0 if target[0] == "u" else -120, 120, 961, dtype="f4")
            elif source == "?":
                x = exact(40) > 0
            else:
                x = whole(chance, source, [40], 2000 if target == "f4" else 2**31)
                x[0] = 0
            nodes = f"y = Cast <to = {number}> (x)"
            if source in ("u2", "i2") and target == "f4":
                # An output that the graph shows to need more digits than FP16's stays on the CPU.
                nodes = "f = Cast <to = 1> (x) y = Clip(f, low, high)"
            yield peer_case(nodes, {"x": x}, low=f32(-2000), high=f32(2000))


def reductions(chance):
    for op in ["Sum", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSum", "LogSumExp"] * 10:
        shape = image_or_any(chance)
        axes = chance.sample(range(len(shape)), chance.randint(0, len(shape)))
        axes = [axis - chance.choice([0, len(shape)]) for axis in axes]
        x = abs(normal(*shape)) + 2 if op == "LogSum" else normal(*shape) + 0.5
        x = f32(x * (300 if op in ("L2", "LogSumExp") and x.size < 2000 else 1))
        node = f"y = Reduce{op} <keepdims = {chance.randint(0, 1)}> (x, axes)"
        yield in_either_layout(chance, node, {"x": x}, axes=i64(axes))


def searches(chance):
    for op in ["ArgMax", "ArgMin", "Hardmax", "TopK", "CumSum"] * 12:
        shape = image_or_any(chance)
        axis = chance.randrange(-len(shape), len(shape))
        first, second = chance.randint(0, 1), chance.randint(0, 1)
        search = f"y = {op} <axis = {axis}, keepdims = {first}, select_last_index = {second}> (x)"
        node = {
            "Hardmax": f"y = Hardmax <axis = {axis}> (x)",
            "TopK": f"y, places = TopK <axis = {axis}, largest = {first}> (x, k)",
            "CumSum": f"y = CumSum <exclusive = {first}, reverse = {second}> (x, axis)",
        }.get(op, search)
        constants = {"k": i64([chance.randint(1, shape[axis])]), "axis": i64(axis)}
        if op == "TopK":  # HTP puts equal values in an order of its own.
            x = f32(np.argsort(normal(*shape), axis))
            yield in_either_layout(chance, node, {"x": x}, "y, places", **constants)
        else:
            yield in_either_layout(chance, node, {"x": exact(*shape)}, **constants)


def row_norms(chance):
    for op in ["Softmax", "LogSoftmax", "LpNormalization", "Layer", "RMS", "Skip"] * 8:
        shape = any_shape(chance, 3, 3) if op == "Skip" else any_shape(chance)
        axis = -1 if op == "Skip" else chance.randrange(-len(shape), len(shape))
        shape[axis] += 2 * (op in ("Layer", "Skip"))
        inputs = {"x": exact(*shape) * (3 if "Softmax" in op else chance.choice([1, 512]))}
        constants = {"skip": normal(*shape, seed=3)}
        weights = {"g": normal(*shape[axis:], seed=1), "b": normal(*shape[axis:], seed=2)}
        chance.choice([inputs, constants]).update(weights)
        skip = chance.choice(["LayerNormalization", "SimplifiedLayerNormalization"])
        outputs, node = {
            "Layer": ("y, mean, inverse", f"LayerNormalization <axis = {axis}> (x, g, b)"),
            "RMS": ("y", f"RMSNormalization <axis = {axis}> (x, g)"),
            "Skip": ("y", f"com.microsoft.Skip{skip} <epsilon = 1e-5> (x, skip, g, b)"),
            "LpNormalization": ("y", f"{op} <axis = {axis}, p = {chance.randint(1, 2)}> (x)"),
        }.get(op, ("y", f"{op} <axis = {axis}> (x)"))
        yield peer_case(f"{outputs} = {node}", inputs, outputs, 23, MICROSOFT, **constants)


def channel_norms(chance):
    for op in ["Batch", "Instance", "Group", "LRN"] * 10:
        groups = chance.choice([1, 2, 3])
        channels = groups * chance.choice([1, 3, 16])
        space = [
            chance.choice([3, 4, 9]) for _ in range(2 if op == "LRN" else chance.randint(1, 3))
        ]
        inputs, constants = {"x": normal(chance.randint(1, 2), channels, *space) * 3 + 1}, {}
        weights = {name: normal(channels, seed=seed) for seed, name in enumerate("gbm")}
        chance.choice([inputs, constants]).update(weights, v=abs(normal(channels, seed=4)) + 0.1)
        node = {
            "Batch": "BatchNormalization(x, g, b, m, v)",
            "Instance": "InstanceNormalization(x, g, b)",
            "Group": f"GroupNormalization <num_groups = {groups}> (x, g, b)",
            "LRN": f"LRN <size = {chance.choice([1, 3, 5])}, alpha = 0.3, bias = 2.0> (x)",
        }[op]
        yield in_either_layout(chance, f"y = {node}", inputs, opset=21, **constants)


def losses(chance):
    for op in ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"] * 9:
        shape = any_shape(chance, 2)
        shape[1] += 2
        labels = abs(whole(chance, "i8", [shape[0], *shape[2:]], 999)) % shape[1]
        labels.flat[0] = 0
        ignored = chance.choice(["", ", ignore_index = 1", ", ignore_index = -1"])
        attributes = f'reduction = "{chance.choice(["none", "sum", "mean"])}"{ignored}'
        node = f"y = {op} <{attributes}> (x, labels{chance.choice(['', ', w'])})"
        inputs = {"x": normal(*shape) - 1, "labels": labels}
        yield peer_case(node, inputs, w=abs(normal(shape[1])) + 0.5)


def attention(chance):
    for _ in range(20):
        batch, shared, group, tokens, past = (chance.randint(1, 3) for _ in range(5))
        heads, width = shared * group, chance.choice([4, 16])
        inputs = {"q": normal(batch, heads, tokens, width)}
        for seed, (name, length) in enumerate(
            {"k": tokens, "v": tokens, "pk": past, "pv": past}.items()
        ):
            inputs[name] = normal(batch, shared, length, width, seed=seed + 1)
        mask = normal(tokens, past + tokens)
        mask[:, 0] = 1
        inputs["mask"] = chance.choice([mask, mask > 0, f32(np.where(mask > 0, 0, -np.inf))])
        node = f"Attention <is_causal = {chance.randint(0, 1)}> (q, k, v, mask, pk, pv)"
        yield peer_case(f"y, keys, values = {node}", inputs, "y, keys, values", 23)
        pairs = chance.choice([width // 2, width // 4])
        turn = f"interleaved = {chance.randint(0, 1)}, rotary_embedding_dim = {2 * pairs}"
        yield peer_case(
            f"y = RotaryEmbedding <{turn}, num_heads = {heads}> (q, cosines, sines, places)",
            {"q": inputs["q"], "places": abs(whole(chance, "i8", [batch, tokens], 9))},
            opset=23,
            cosines=np.cos(normal(10, pairs)),
            sines=np.sin(normal(10, pairs)),
        )


@pytest.mark.parametrize(
    ("make", "max_error"),
    [
        (functions, 1e-2),
        (broadcasts, 1e-2),
        (integers, 0),
        (casts, 0),
        (reductions, 5e-3),
        (searches, 0),
        (row_norms, 1e-2),
        (channel_norms, 1e-2),
        (losses, 5e-3),
        (attention, 1e-2),
    ],
)
@pytest.mark.parametrize("step", [7, pytest.param(1, marks=pytest.mark.slow)])
def test_sweep(make, max_error, step, write):
    folders = [write(case) for case in list(make(random.Random(make.__name__)))[::step]]
    release("test", *folders, "--backend", "qnn", "--no-fallback", "--max-error", max_error)


def test_where_of_truth_values(write):
    c, a, b = (np.arange(8) >> bit & 1 > 0 for bit in range(3))
    case = Case("(bool[8] c, bool[8] a, bool[8] b) => (bool[8] y) { y = Where(c, a, b) }")
    folder = write(case.call({"c": c, "a": a, "b": b}, np.where(c, a, b)))
    release("test", folder, "--backend", "qnn", "--no-fallback")


def test_a_spelled_out_rms_norm_does_not_overflow(write):
    nodes = """
        square = Mul(x, x)
        mean = ReduceMean <axes = [-1]> (square)
        safe = Add(mean, epsilon)
        root = Sqrt(safe)
        y = Div(x, root)
    """
    case = peer_case(nodes, {"x": normal(12, 3, 32) * 1000}, epsilon=f32(1e-6))
    release("test", write(case), "--backend", "qnn", "--no-fallback", "--max-error", 2e-3)
