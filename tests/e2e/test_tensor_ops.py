"""Element-wise, reduction and indexing ops, where ONNX's node tests do not reach."""

import random

import numpy as np
import pytest
from onnx import TensorProto, helper

from tests.cases.kit import MICROSOFT, Case, f32, i64, normal, peer_case, ramp
from tests.e2e.program import tensortap

LOW, HIGH = -(2**63), 2**63 - 1
NAN, INF = np.nan, np.inf


def any_shape(chance, least=1):
    return [chance.choice([1, 2, 3, 5]) for _ in range(chance.randint(least, 4))]


def any_axis(chance, shape):
    return chance.randrange(-len(shape), len(shape))


def integers(chance, shape, low, high, dtype=np.int64):
    """From `low` up to but not including `high`."""
    return np.random.default_rng(chance.getrandbits(32)).integers(low, high, shape).astype(dtype)


def with_ties(chance, shape):
    return integers(chance, shape, -2, 3, chance.choice([np.float32, np.int32]))


def pad(chance):
    shape = [size + 3 for size in any_shape(chance)]
    axes = chance.sample(range(-len(shape), 0), chance.randint(1, len(shape)))
    mode = chance.choice(["constant", "reflect", "edge", "wrap"])
    pads = integers(chance, 2 * len(axes), -1, 2 if mode == "reflect" else 7)
    node = f'y = Pad <mode = "{mode}"> (x, pads, value, axes)'
    return peer_case(node, {"x": ramp(*shape)}, opset=19, pads=pads, value=f32(7), axes=i64(axes))


def tile(chance):
    shape = any_shape(chance)
    return peer_case("y = Tile(x, r)", {"x": ramp(*shape), "r": integers(chance, len(shape), 0, 6)})


def cum_sum(chance):
    shape = chance.choice([any_shape(chance), [2, 600]])
    flags = f"exclusive = {chance.randint(0, 1)}, reverse = {chance.randint(0, 1)}"
    inputs = {"x": with_ties(chance, shape), "axis": i64(any_axis(chance, shape))}
    return peer_case(f"y = CumSum <{flags}> (x, axis)", inputs)


def top_k(chance):
    shape = chance.choice([any_shape(chance), [2, 300]])
    axis = any_axis(chance, shape)
    node = f"y, i = TopK <axis = {axis}, largest = {chance.randint(0, 1)}> (x, k)"
    inputs = {"x": with_ties(chance, shape), "k": i64([chance.randint(0, shape[axis])])}
    return peer_case(node, inputs, "y, i")


def arg_extreme(chance):
    shape = chance.choice([any_shape(chance), [2, 600]])
    flags = f"keepdims = {chance.randint(0, 1)}, select_last_index = {chance.randint(0, 1)}"
    op = chance.choice(["ArgMax", "ArgMin"])
    node = f"y = {op} <axis = {any_axis(chance, shape)}, {flags}> (x)"
    return peer_case(node, {"x": with_ties(chance, shape)})


def reduce(chance):
    shape = any_shape(chance)
    axes = chance.sample(range(len(shape)), chance.randint(1, len(shape)))
    op = chance.choice(["L1", "L2", "LogSum", "LogSumExp", "SumSquare"])
    node = f"y = Reduce{op} <axes = {axes}, keepdims = {chance.randint(0, 1)}> (x)"
    return peer_case(node, {"x": normal(*shape) + 6}, opset=chance.choice([7, 11, 17]))


def elements(chance):
    shape = any_shape(chance)
    axis = any_axis(chance, shape)
    picked = [chance.randint(1, size) for size in shape]
    picked[axis] = chance.randint(1, 7)
    x = with_ties(chance, shape)
    reduction = chance.choice(["add", "mul", "max", "min"])
    nodes = f"""y = GatherElements <axis = {axis}> (x, i)
        z = ScatterElements <axis = {axis}, reduction = "{reduction}"> (x, i, u)"""
    indices = integers(chance, picked, -shape[axis], shape[axis])
    inputs = {"x": x, "i": indices, "u": integers(chance, picked, -3, 4, x.dtype)}
    return peer_case(nodes, inputs, "y, z", opset=18)


def tuples(chance, outer, sizes):
    return np.stack([integers(chance, outer, -size, size) for size in sizes], axis=-1)


def gather_nd(chance):
    shape = any_shape(chance)
    batch = chance.randrange(len(shape))
    sizes = shape[batch : chance.randint(batch + 1, len(shape))]
    indices = tuples(chance, shape[:batch] + any_shape(chance, 0)[:2], sizes)
    node = f"y = GatherND <batch_dims = {batch}> (x, i)"
    return peer_case(node, {"x": ramp(*shape), "i": indices})


def scatter_nd(chance):
    shape, outer = any_shape(chance), any_shape(chance)[:2]
    depth = chance.randint(1, len(shape))
    node = f'y = ScatterND <reduction = "{chance.choice(["add", "max", "min"])}"> (x, i, u)'
    indices = tuples(chance, outer, shape[:depth])
    inputs = {"x": normal(*shape), "i": indices, "u": normal(*outer, *shape[depth:], seed=1)}
    return peer_case(node, inputs, opset=18)


def one_hot(chance):
    shape = any_shape(chance)
    node = f"y = OneHot <axis = {any_axis(chance, [*shape, 1])}> (i, depth, values)"
    return peer_case(node, {"i": integers(chance, shape, -6, 6)}, depth=i64(4), values=f32([2, 3]))


def trilu(chance):
    inputs = {"x": ramp(*any_shape(chance, 2)) + 1, "k": i64(chance.randint(-6, 6))}
    return peer_case(f"y = Trilu <upper = {chance.randint(0, 1)}> (x, k)", inputs)


def compress(chance):
    shape = any_shape(chance)
    axis = chance.choice(["", f"<axis = {any_axis(chance, shape)}>"])
    inputs = {"x": ramp(*shape), "c": integers(chance, chance.randint(1, 6), 0, 2, bool)}
    return peer_case(f"y = Compress {axis} (x, c)", inputs)


def unique(chance):
    shape = any_shape(chance)
    axis = chance.choice(["", f", axis = {any_axis(chance, shape)}"])
    node = f"y, a, b, c = Unique <sorted = {chance.randint(0, 1)}{axis}> (x)"
    return peer_case(node, {"x": integers(chance, shape, -1, 2, np.float32)}, "y, a, b, c")


def reverse_sequence(chance):
    shape = any_shape(chance, 2)
    batch = chance.randint(0, 1)
    node = f"y = ReverseSequence <batch_axis = {batch}, time_axis = {1 - batch}> (x, n)"
    lengths = integers(chance, shape[batch], 0, shape[1 - batch] + 1)
    return peer_case(node, {"x": ramp(*shape), "n": lengths})


def blocks(chance):
    size, batch, channels, height, width = (chance.randint(1, 3) for _ in range(5))
    mode = chance.choice(["DCR", "CRD"])
    nodes = f"""y = DepthToSpace <blocksize = {size}, mode = "{mode}"> (x)
        z = SpaceToDepth <blocksize = {size}> (y)"""
    return peer_case(nodes, {"x": ramp(batch, channels * size**2, height, width)}, "y, z")


def contributed_gelu(chance):
    shape = any_shape(chance)
    call = chance.choice(
        ["Gelu(x)", "FastGelu(x)", "FastGelu(x, b)", "BiasGelu(x, b)", "QuickGelu(x)"]
    )
    inputs = {"x": normal(*shape) + 1, "b": normal(shape[-1], seed=1)}
    return peer_case(f"y = com.microsoft.{call}", inputs, domains=MICROSOFT)


SWEEPS = [
    *(pad, tile, cum_sum, top_k, arg_extreme, reduce, elements, gather_nd, scatter_nd),
    *(one_hot, trilu, compress, unique, reverse_sequence, blocks, contributed_gelu),
]


@pytest.mark.parametrize("make", SWEEPS)
def test_sweep(make, write):
    chance = random.Random(make.__name__)
    tensortap("test", *(write(make(chance)) for _ in range(30)), "--max-error", 1e-5)


def single(call, operands, *expected):
    """A case of one node, whose inputs are named a, b, c and so on."""
    inputs = dict(zip("abcd", operands, strict=False))
    outputs = ", ".join("yz"[: len(expected)])
    case = Case(f"() => ({outputs}) {{{outputs} = {call} ({', '.join(inputs)})}}", opset=29)
    return case.declare(inputs).call(inputs, *expected)


def u64(values):
    return np.asarray(values, np.uint64)


def f16(values):
    return np.asarray(values, np.float16)


def i4(values):
    return np.asarray(values, helper.tensor_dtype_to_np_dtype(TensorProto.INT4))


MEAN = 'ScatterElements <reduction = "mean">'
ANSWERS = [
    ("Abs", [u64([2**64 - 1])], u64([2**64 - 1])),
    ("Sign", [u64([0, 2**63])], u64([0, 1])),
    ("Softplus", [f32([-1000, 1000, NAN])], f32([0, 1000, NAN])),
    ("Mod", [i64([LOW, 5, -7]), i64([-1, 0, 3])], i64([0, 0, 2])),
    ("Mean", [f16([60000]), f16([[60000], [0]])], f16([[60000], [30000]])),
    ('BitShift <direction = "RIGHT">', [u64([2**63, 1]), u64([63, 64])], u64([1, 0])),
    ("Cast <to = 22>", [f32([-8.9, 7.9, -0.5])], i4([-8, 7, 0])),
    ("Cast <to = 22>", [i64([-9, 8])], i4([7, -8])),
    ("ReduceL1", [i64([-(2**60), 1])], i64([2**60 + 1])),
    ("ReduceSumSquare", [i64([2**30, -1])], i64([2**60 + 1])),
    ("ReduceLogSumExp", [f32([1000, -INF])], f32([1000])),
    ("CumSum", [i64([2**60, 1]), i64(0)], i64([2**60, 2**60 + 1])),
    ("ArgMax", [i64([2**60, 2**60 + 1])], i64([1])),
    ("ArgMin", [f32([1, NAN, -INF])], i64([1])),
    ("TopK", [u64([1, 2**63, 2]), i64([2])], u64([2**63, 2]), i64([1, 2])),
    ("TopK", [f32([-0.0, NAN, 0.0]), i64([3])], f32([NAN, 0, 0]), i64([1, 0, 2])),
    ("Unique", [f32([])], f32([])),
    (MEAN, [i64([HIGH, -1]), i64([0, 1]), i64([HIGH - 1, -2])], i64([HIGH - 1, -2])),
    ("ScatterND", [ramp(2), np.zeros((0, 1), np.int64), f32([])], ramp(2)),
    ("Pad", [f32([]), i64([1, 1]), f32(3)], f32([3, 3])),
    ("Pad", [ramp(2), i64([-3, 3]), f32(3)], f32([3, 3])),
    ('Pad <mode = "reflect">', [ramp(3), i64([5, 0])], f32([1, 0, 1, 2, 1, 0, 1, 2])),
    ('Pad <mode = "wrap">', [i4([1, -2, 3]), i64([1, 1])], i4([3, 1, -2, 3, 1])),
    ("Tile", [f32(3), i64([])], f32(3)),
    ("Trilu", [ramp(2, 2), i64(LOW)], ramp(2, 2)),
    (f"EyeLike <k = {HIGH}>", [ramp(2, 2)], ramp(2, 2) * 0),
    ("OneHot", [u64([2**64 - 1]), i64(2), f32([0, 1])], f32([[0, 0]])),
]


def test_extreme_values_and_empty_tensors(write):
    tensortap("test", *(write(single(*answer)) for answer in ANSWERS))


REFUSALS = [
    ("Pad", [ramp(2), i64([HIGH, HIGH])], "out of range"),
    ("Pad", [ramp(2), i64([1])], "must have 2 elements"),
    ('Pad <mode = "edge">', [ramp(2), i64([-2, 1])], "nothing of 'a' is left"),
    ("Tile", [ramp(2), i64([HIGH])], "number of repeats"),
    ("CumSum", [ramp(2), i64(1)], "axis 1 is out of range"),
    ("TopK", [ramp(2), i64([3])], "from 0 to 2"),
    ("ArgMax", [f32([])], "nothing to choose from"),
    ("GatherElements", [ramp(2), i64([2])], "index 2 is out of range"),
    ("GatherElements", [ramp(2, 1), i64([[0, 0]])], "longer only along"),
    ("GatherND", [ramp(2), i64([[0, 0]])], "more coordinates"),
    ("GatherND <batch_dims = 1>", [ramp(1, 2), i64([[0], [0]])], "batch axes must be equal"),
    ("ScatterND", [ramp(2), i64([[-3]]), ramp(1)], "index -3 is out of range"),
    ("ScatterElements", [ramp(2), i64([0, 1]), ramp(1)], "its indices call for 2"),
    ("OneHot", [i64([0]), i64(2), f32([1])], "must have 2 elements"),
    ("ReverseSequence", [ramp(2, 1), i64([3])], "from 0 to 2"),
    ("DepthToSpace <blocksize = 2>", [ramp(1, 3, 1, 1)], "does not divide"),
    ("SpaceToDepth <blocksize = 0>", [ramp(1, 1, 2, 2)], "'blocksize' must be"),
    ("TensorScatter", [ramp(1, 3, 1), ramp(1, 2, 1), i64([2])], "do not fit"),
    ("BitCast <to = 7>", [ramp(2)], "differs in width"),
    ("Cast <to = 27>", [ramp(2)], "float6e2m3"),
    ("BitwiseNot", [ramp(2)], "integer type"),
    ("BitShift", [i64(1), i64(1)], "'direction' is missing"),
    ("Mod <fmod = 2>", [ramp(2), ramp(2)], "0 or 1"),
    ("SwiGLU", [ramp(2), ramp(1)], "expand one of them"),
    ("PRelu", [ramp(1), ramp(2)], "does not broadcast"),
    ("Dropout", [ramp(2), f32(0.5), np.asarray(True)], "evaluation mode"),
]


def test_bad_operands_are_refused(write):
    folders = [write(single(call, operands, f32(0))) for call, operands, _ in REFUSALS]
    lines = tensortap("test", *folders, status=2).stdout.splitlines()
    for line, (_, _, words) in zip(lines[:-1], REFUSALS, strict=True):
        assert "(refused)" in line
        assert words in line
