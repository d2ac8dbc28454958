"""Seeded sweeps of shapes and attributes, on every backend, against ONNX Runtime."""

import random

import numpy as np
import pytest

from tests.cases.kit import f32, i64, normal, peer_case
from tests.e2e.program import release, tensortap


def conv(chance):
    rank = chance.choice([1, 2, 2, 2, 3])
    groups = chance.choice([1, 1, 2, 9])
    channels, filters = (chance.choice([1, 1, 3, 17, 33]) for _ in range(2))
    kernel, strides, dilations = (
        [chance.randint(1, top) for _ in range(rank)] for top in (3, 2, 2)
    )
    pads = f"pads = {[chance.randint(0, 2) for _ in range(2 * rank)]}, dilations = {dilations}"
    pads = chance.choice([pads, pads, 'auto_pad = "SAME_LOWER"', 'auto_pad = "VALID"'])
    inputs = {
        "x": normal(
            chance.randint(1, 2), groups * channels, *(chance.randint(5, 7) for _ in kernel)
        )
    }
    constants = {"b": normal(groups * filters), "scale": normal(groups * filters, *[1] * rank)}
    chance.choice([constants, constants, inputs])["w"] = (
        normal(groups * filters, channels, *kernel) / 8
    )
    node = (
        f"Conv <group = {groups}, strides = {strides}, {pads}> (x, w{chance.choice(['', ', b'])})"
    )
    tail = chance.choice(
        ["y = Mul(c, scale)", "y = HardSwish(c)", f"d = {node} e = Add(c, d) y = Relu(e)"]
    )
    return peer_case(f"c = {node} {tail}", inputs, **constants)


def pool(chance):
    rank = chance.choice([1, 2, 2, 3])
    kernel, strides = ([chance.randint(low, 3) for _ in range(rank)] for low in (2, 1))
    window = f"kernel_shape = {kernel}, strides = {strides}, ceil_mode = {chance.randint(0, 1)}"
    window += f", pads = {[chance.randint(0, 1) for _ in range(2 * rank)]}"
    average = f"AveragePool <{window}, count_include_pad = {chance.randint(0, 1)}>"
    op = chance.choice(
        [f"MaxPool <{window}>", average] * 2 + ["GlobalMaxPool", "GlobalAveragePool"]
    )
    x = normal(2, chance.choice([1, 5, 16]), *(chance.randint(4, 8) for _ in kernel))
    return peer_case(f"y = {op} (x)", {"x": x}, opset=19)


def matmul(chance):
    rows, depth, columns = (chance.choice([1, 5, 6, 16, 17, 40]) for _ in range(3))
    batches = [[], [], [3], [2, 1], [2, 3]]
    a = chance.choice([[*chance.choice(batches), rows, depth]] * 4 + [[depth]])
    b = chance.choice([[*chance.choice(batches), depth, columns]] * 4 + [[depth]])
    inputs, constants = {"a": normal(*a)}, {}
    chance.choice([inputs, constants])["b"] = normal(*b, seed=1)
    return peer_case("y = MatMul(a, b)", inputs, **constants)


def gemm(chance):
    rows, depth, columns = (chance.choice([1, 7, 18]) for _ in range(3))
    flip_a, flip_b = chance.randint(0, 1), chance.randint(0, 1)
    inputs = {"a": normal(*[rows, depth][:: -1 if flip_a else 1])}
    constants = {"c": normal(*chance.choice([[columns], [rows, 1], [rows, columns], []]), seed=2)}
    chance.choice([inputs, constants])["b"] = normal(
        *[depth, columns][:: -1 if flip_b else 1], seed=1
    )
    attributes = f"transA = {flip_a}, transB = {flip_b}, alpha = {chance.choice([1.0, 1.0, 0.5])}"
    return peer_case(f"y = Gemm <{attributes}> (a, b, c)", inputs, **constants)


def any_shape(chance):
    return [chance.choice([1, 2, 3, 9]) for _ in range(chance.randint(1, 5))]


def broadcast(chance):
    shape = any_shape(chance)
    a, b = (
        [chance.choice([size, size, 1]) for size in shape[chance.choice([0, 0, 1, 2]) :]]
        for _ in range(2)
    )
    op = chance.choice(["Add", "Sub", "Mul", "Div", "Max", "Min"])
    return peer_case(
        f"y = {op}(a, b)", {"a": f32(normal(*a)), "b": f32(abs(normal(*b, seed=1)) + 1)}
    )


def transpose(chance):
    shape = any_shape(chance)
    order = chance.sample(range(len(shape)), len(shape))
    return peer_case(f"y = Transpose <perm = {order}> (x)", {"x": normal(*shape)})


def normalise(chance):
    shape = any_shape(chance)
    axis = chance.randrange(-len(shape), len(shape))
    op, opset = chance.choice(
        [("LogSoftmax", 13), ("Softmax", 11), ("Softmax", 13), ("LayerNormalization", 17)]
    )
    operands = "x" if "Softmax" in op else "x, scale"
    x = normal(*shape) * 3
    return peer_case(
        f"y = {op} <axis = {axis}> ({operands})", {"x": x}, opset=opset, scale=normal(*shape[axis:])
    )


def gather(chance):
    shape = any_shape(chance)[:4]
    axis = chance.randrange(-len(shape), len(shape))
    indices = i64([chance.randrange(-shape[axis], shape[axis]) for _ in range(4)])
    inputs, constants = {"x": normal(*shape)}, {}
    chance.choice([inputs, constants])["i"] = chance.choice(
        [indices, indices.reshape(2, 2), i64(indices[0])]
    )
    return peer_case(f"y = Gather <axis = {axis}> (x, i)", inputs, **constants)


def reduce(chance):
    shape = any_shape(chance)
    axes = chance.sample(range(len(shape)), chance.randint(1, len(shape)))
    attributes = f"axes = {axes}, keepdims = {chance.randint(0, 1)}"
    op = chance.choice(["ReduceMean", "ReduceMax", "ReduceMin", "ReduceSum"])
    return peer_case(f"y = {op} <{attributes}> (x)", {"x": normal(*shape) + 2}, opset=11)


def cut_and_join(chance):
    shape = any_shape(chance)
    axis = chance.randrange(-len(shape), len(shape))
    size, start = shape[axis], chance.randrange(shape[axis])
    nodes = f"""
        sliced = Slice(x, start, end, axis, step)
        joined = Concat <axis = {axis}> (x, sliced, x)
        left, right = Split <axis = {axis}> (joined, sizes)
        y = Pad(right, pads)
    """
    step = chance.choice([1, 1, 2, 3, -1])
    total = 2 * size + len(range(start, size if step > 0 else -1, step))
    first = chance.randrange(1, total)
    lists = {"start": [start], "end": [99 * step], "axis": [axis], "step": [step]}
    lists |= {"sizes": [first, total - first], "pads": [chance.randint(0, 2) for _ in 2 * shape]}
    return peer_case(
        nodes, {"x": normal(*shape)}, "y, left", **{k: i64(v) for k, v in lists.items()}
    )


def cut_then_use(chance):
    """HTP's compiler merges a cut with what follows it, and has let the rest show through."""
    axis, start = chance.choice([1, 2, 3]), chance.choice([1, 2, 4])
    shape = [1, 8, 8, 8]
    shape[axis] = chance.choice([3, 4])
    use = chance.choice(
        [
            "Conv <pads = [1,1,1,1]> (cut, w)",
            "MaxPool <kernel_shape = [3,3], pads = [1,1,1,1]> (cut)",
            f"Concat <axis = {axis}> (zeros, cut, zeros)",
            "Pad(cut, pads)",
            "ReduceSum(cut, axis)",
            "Softmax(cut)",
        ]
    )
    lists = {
        "start": [start],
        "end": [start + shape[axis]],
        "axis": [axis],
        "pads": [0, 1, 1, 1] * 2,
    }
    zeros = np.zeros([1 if a == axis else size for a, size in enumerate(shape)], "f4")
    constants = {"w": normal(2, shape[1], 3, 3), "zeros": zeros} | {
        k: i64(v) for k, v in lists.items()
    }
    nodes = f"cut = Slice(x, start, end, axis) y = {use}"
    return peer_case(nodes, {"x": normal(1, 8, 8, 8) + 1}, **constants)


MAKERS = [
    conv,
    pool,
    matmul,
    gemm,
    broadcast,
    transpose,
    normalise,
    gather,
    reduce,
    cut_and_join,
    cut_then_use,
]


def write_cases(make, count, write):
    chance = random.Random(make.__name__)
    return [write(make(chance)) for _ in range(count)]


@pytest.mark.parametrize("make", MAKERS)
def test_sweep(make, write):
    folders = write_cases(make, 60, write)
    for target in (["--backend", "reference"], ["--isa", "scalar"], ["--threads", 3]):
        tensortap("test", *folders, "--max-error", 2e-5, *target)


@pytest.mark.parametrize("count", [10, pytest.param(60, marks=pytest.mark.slow)])
@pytest.mark.parametrize("make", MAKERS)
def test_sweep_on_the_npu(make, count, write):
    release("test", *write_cases(make, count, write), "--max-error", 1e-2, "--backend", "qnn")
