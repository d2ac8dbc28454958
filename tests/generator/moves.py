"""Ops that only move data, alone and in chains."""

import numpy as np

from tests.generator.arithmetic import light, no_op
from tests.generator.graph import require

PAST_THE_END = 2**63 - 1


def transpose(g, x):
    require(x.rank > 1)
    return g.op("Transpose", x, perm=g.chance.sample(range(x.rank), x.rank))


def size_of(g, x, axis):
    """As a list of one, in either of the ways that PyTorch's exporters write it."""
    if g.chance.random() < 0.5:
        return g.op("Shape", x, start=axis, end=axis + 1)
    return g.op("Unsqueeze", g.op("Gather", g.op("Shape", x), axis), [0])


def reshape(g, x):
    axis = g.axis(x) % x.rank
    factors = [n for n in (2, 3, 4, 8) if x.is_fixed(axis) and x.shape[axis] % n == 0]
    if factors and g.chance.random() < 0.5:
        begin, end, middle = axis, axis + 1, g.chance.sample([g.chance.choice(factors), -1], 2)
    else:
        begin, end, middle = axis, g.chance.randint(axis + 1, x.rank), [-1]
    parts = [[x.shape[i]] if x.is_fixed(i) else size_of(g, x, i) for i in range(x.rank)]
    parts[begin:end] = [middle]
    if all(isinstance(part, list) for part in parts):
        return g.op("Reshape", x, [size for part in parts for size in part])
    return g.op("Reshape", x, g.op("Concat", *parts, axis=0))


def view(g, x):
    ones = [i for i in range(x.rank) if x.is_fixed(i) and x.shape[i] == 1]
    if ones and g.chance.random() < 0.5:
        return g.op("Squeeze", x, [g.chance.choice(ones)])
    if g.chance.random() < 0.3:
        return g.op("Flatten", x, axis=g.axis(x))
    return g.op("Unsqueeze", x, [g.chance.randint(0, x.rank)])


def cut(g, x):
    axes = sorted({g.axis(x) % x.rank for _ in range(g.chance.choice([1, 1, 2]))})
    ranges = []
    for axis in axes:
        size, step = x.least(axis), g.chance.choice([1, 1, 1, 1, 2, 3, -1])
        start = g.chance.choice([0, 1, size // 2, g.chance.randrange(size)])
        end = g.chance.choice([PAST_THE_END, -1, g.chance.randint(min(start + 1, size), size)])
        ranges.append((start, end, step) if step > 0 else (-1 - start, -PAST_THE_END, step))
    starts, ends, steps = map(list, zip(*ranges, strict=True))
    return g.op("Slice", x, starts, ends, axes, steps)


def split(g, x):
    axis = g.axis(x)
    require(x.size(axis) > 1)
    first = g.chance.choice([x.size(axis) // 2, g.chance.randint(1, x.size(axis) - 1)])
    parts = g.op("Split", x, [first, x.size(axis) - first], outputs=2, axis=axis)
    if g.chance.random() < 0.4:
        return g.op("Concat", g.op("Neg", parts[1]), parts[0], axis=axis)
    return parts[1]


def concat(g, x):
    axis = g.axis(x)
    parts = [x, *(g.partner(x) for _ in range(g.chance.randint(0, 2)))]
    if len(parts) == 1 or g.chance.random() < 0.3:
        shape = [g.chance.randint(1, 3) if i == axis % x.rank else x.size(i) for i in range(x.rank)]
        parts.append(
            g.chance.choice([g.normal(*shape), np.zeros(shape, "f4"), np.ones(shape, "f4")])
        )
    return g.op("Concat", *g.chance.sample(parts, len(parts)), axis=axis)


def pad(g, x):
    mode = g.chance.choice(["constant"] * 4 + ["reflect", "edge"])
    pads = [0] * 2 * x.rank
    for axis in {g.axis(x) % x.rank, x.rank - g.chance.choice([1, 1, 2][: 2 * x.rank])}:
        most = min(x.least(axis) - 1, 3) if mode == "reflect" else g.chance.choice([1, 3, 9])
        pads[axis], pads[x.rank + axis] = (g.chance.randint(0, most) for _ in range(2))
    filler = g.chance.choice([None, None, 0.0, 1.0, -3.0]) if mode == "constant" else None
    return g.op("Pad", x, pads, *([] if filler is None else [filler]), mode=mode)


def expand(g, x):
    axis = g.chance.choice([x.rank, g.chance.randint(0, x.rank)])
    if axis < x.rank and g.chance.random() < 0.5:
        shape = g.op("Shape", x)
        return g.op("Expand", g.op("ReduceMax", x, [axis]), shape)
    shape = [1] * (x.rank + 1)
    shape[axis] = g.chance.choice([2, 3, 4, 16, 33])
    return g.op("Expand", g.op("Unsqueeze", x, [axis]), shape)


def tile(g, x):
    require(x.rank)
    return g.op("Tile", x, [g.chance.choice([1, 1, 2, 3]) for _ in range(x.rank)])


def indices(g, size, shape):
    """A constant or an input."""
    drawn = [np.asarray(g.numbers.integers(-size, size, shape)) for _ in range(g.calls)]
    return drawn[0] if g.chance.random() < 0.6 else g.input(*drawn)


def gather(g, x):
    axis = g.axis(x)
    kind = g.chance.choice(["Gather", "Gather", "Gather", "GatherElements", "GatherND"])
    if kind == "GatherND":
        depth = g.chance.randint(1, x.rank)
        return g.op(kind, x, indices(g, min(map(x.least, range(depth))), [5, depth]))
    shape = g.chance.choice([[], [1], [3], [17], [2, 4]])
    if kind == "GatherElements":
        shape = [x.size(i) for i in range(x.rank)]
    return g.op(kind, x, indices(g, x.least(axis), shape), axis=axis)


def scatter(g, x):
    require(x.rank)
    rows = g.numbers.permutation(x.least(0))[: g.chance.randint(1, 4), None]
    return g.op("ScatterND", x, rows, g.op("GatherND", g.partner(x), rows[::-1].copy()))


def shuffle_pixels(g, x):
    if g.chance.random() < 0.5:
        return g.op("SpaceToDepth", x, blocksize=2)
    return g.op("DepthToSpace", x, blocksize=2, mode=g.chance.choice(["DCR", "CRD"]))


def triangle(g, x):
    return g.op("Trilu", x, g.chance.randint(-1, 1), upper=g.chance.randint(0, 1))


def chain(g, x):
    steps = [transpose, transpose, reshape, view, cut, cut, pad, expand, no_op, no_op, light]
    for step in g.chance.choices(steps, k=g.chance.randint(2, 5)):
        x = step(g, x)
    return x


FAMILIES = {
    transpose: 5,
    reshape: 4,
    view: 3,
    cut: 5,
    split: 2,
    concat: 4,
    pad: 3,
    expand: 2,
    tile: 1,
    gather: 3,
    scatter: 1,
    shuffle_pixels: 2,
    triangle: 1,
    chain: 7,
}
