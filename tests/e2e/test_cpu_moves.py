"""The CPU backend's copies and views."""

import numpy as np
import pytest

from tests.cases.kit import i64
from tests.e2e.bundle import Bundle
from tests.e2e.program import read_dump, tensortap


def transpose(b, x, shape):
    order = b.chance.sample(range(len(shape)), len(shape))
    return b.node(f"Transpose <perm = {order}>", x), [shape[axis] for axis in order]


def reshape(b, x, shape):
    sizes = [1] * b.chance.randint(1, 4)
    for size in shape:
        sizes[b.chance.randrange(len(sizes))] *= size
    return b.node("Reshape", x, b.constant(sizes)), sizes


def resized(shape, axis, size):
    return [*shape[:axis], size, *shape[axis + 1 :]]


def slice_(b, x, shape):
    axis, step = b.chance.randrange(len(shape)), b.chance.choice([1, 1, 2, -1])
    start = b.chance.randrange(shape[axis])
    lists = (b.constant([value]) for value in (start, step * 10**6, axis, step))
    return b.node("Slice", x, *lists), resized(shape, axis, len(range(shape[axis])[start::step]))


def split(b, x, shape):
    axis = b.chance.randrange(len(shape))
    size = b.chance.randint(1, shape[axis])
    sizes = b.constant([shape[axis] - size, size])
    left, right = b.node(f"Split <axis = {axis}>", x, sizes, outputs=2)
    b.output(left)
    return right, resized(shape, axis, size)


def concat(b, x, shape):
    axis = b.chance.randrange(len(shape))
    other = b.values(resized(shape, axis, 2), b.dtype)
    parts = [x, b.chance.choice([b.in_any_layout, b.constant])(other)]
    b.chance.shuffle(parts)
    return b.node(f"Concat <axis = {axis}>", *parts), resized(shape, axis, shape[axis] + 2)


def pad(b, x, shape):
    mode = b.chance.choice(["constant", "constant", "edge", "reflect", "wrap"])
    pads = [b.chance.randint(0, min(2, size - 1)) for size in 2 * shape]
    if mode == "constant":
        pads[-1] -= b.chance.randint(0, min(1, shape[-1] - 1)) * (pads[-1] + 1)
    value = [b.chance.choice([b.input, b.constant])(b.values([], b.dtype))]
    y = b.node(f'Pad <mode = "{mode}">', x, b.constant(pads), *value[: b.chance.randint(0, 1)])
    return y, [size + pads[axis] + pads[axis + len(shape)] for axis, size in enumerate(shape)]


def expand(b, x, shape):
    sizes = [b.chance.choice([1, 11]) if size == 1 else size for size in shape]
    return b.node("Expand", x, b.constant(sizes)), sizes


def tile(b, x, shape):
    repeats = [b.chance.randint(1, 2) for _ in shape]
    return b.node("Tile", x, b.constant(repeats)), (i64(shape) * repeats).tolist()


def gather(b, x, shape):
    axis = b.chance.randrange(len(shape))
    sizes = b.chance.choice([[1], [3], [] if len(shape) > 1 else [2]])
    indices = i64(b.numbers.integers(-shape[axis], shape[axis], sizes))
    y = b.node(f"Gather <axis = {axis}>", x, b.chance.choice([b.input, b.constant])(indices))
    return y, [*shape[:axis], *sizes, *shape[axis + 1 :]]


def change_layout(b, x, shape):
    return b.channels_last(x, len(shape)) if len(shape) > 2 and b.dtype[0] == "f" else x, shape


MOVES = [
    transpose,
    transpose,
    reshape,
    change_layout,
    slice_,
    split,
    concat,
    pad,
    expand,
    tile,
    gather,
]


@pytest.mark.parametrize(
    ("dtype", "count", "flags"),
    [
        ("f4", 150, ()),
        ("f4", 30, ("--precision", "fp16")),
        ("f2", 20, ()),
        ("i8", 20, ()),
        ("i1", 20, ()),
    ],
)
def test_chains_of_moves(dtype, count, flags, write):
    b = Bundle(f"{dtype}{count}")
    b.dtype = dtype
    for _ in range(count):
        shape = b.shape()
        x = b.in_any_layout(b.values(shape, dtype))
        for _ in range(b.chance.randint(1, 4)):
            if np.prod(shape) < 30000:
                x, shape = b.chance.choice(MOVES)(b, x, shape)
        b.output(b.node("Concat <axis = 0>", x))
    kernels = {kernel for _, kernel in b.check(write, 1e-3 if flags else 0, *flags)}
    assert {"copy", "view"} <= kernels <= {"copy", "view", "empty", "gather", "pool"}


def test_blocks_and_images(write):
    b = Bundle("blocks")
    for mode in ["DCR", "CRD"] * 4:
        x = b.in_any_layout(b.values([2, 4 * b.chance.choice([1, 3, 10]), 6, 4]))
        wide = b.node(f'DepthToSpace <blocksize = 2, mode = "{mode}">', x)
        b.output(b.chance.choice([wide, b.node("SpaceToDepth <blocksize = 4>", wide)]))
    for channels in (2, 3, 4, 5, 70):
        b.output(b.channels_last(b.input(b.values([2, channels, 50, 61])), 4))
    assert {kernel for _, kernel in b.check(write, 0)} == {"copy", "view", "pool"}


def copies(b, write):
    return [op for op, kernel in b.check(write, 1e-6) if kernel == "copy"]


def norm_between_transposes():
    b = Bundle("norm")
    x = b.channels_last(b.input(b.values([2, 6, 9])), 3)
    rows = b.node("Transpose <perm = [0, 2, 1]>", x)
    normal = b.node("LayerNormalization", rows, b.constant(b.values([6])))
    y = b.channels_last(b.node("Transpose <perm = [0, 2, 1]>", normal), 3)
    b.outputs.append(b.node("GlobalMaxPool", y))
    return b


def test_transposes_around_a_norm_copy_nothing(write):
    assert copies(norm_between_transposes(), write) == ["Convert"]  # of the model's input


def test_without_fusion_every_tensor_is_tapped(write, tmp_path):
    case = norm_between_transposes().case()
    dump = ("--dump-intermediate-outputs", "--dump-dir", tmp_path / "dump")
    tensortap("run", write(case) / "model.onnx", "--no-fusion", *dump)
    tensors = {name: row["values"] for name, row in read_dump(tmp_path / "dump").items()}
    assert {node.output[0] for node in case.model.graph.node} <= set(tensors)
    np.testing.assert_array_equal(tensors["t1_0"], tensors["t0_0"].transpose(0, 2, 1))
    np.testing.assert_array_equal(tensors["t3_0"], tensors["t2_0"].transpose(0, 2, 1))


def test_patches_become_tokens_without_a_copy(write):
    b = Bundle("patches")
    x = b.channels_last(b.input(b.values([2, 6, 4, 5])), 4)
    tokens = b.node("Transpose <perm = [0, 2, 1]>", b.node("Reshape", x, b.constant([2, 6, 20])))
    b.outputs.append(b.node("LayerNormalization", tokens, b.constant(b.values([6]))))
    assert copies(b, write) == ["Convert"]


def test_a_channel_shuffle_is_one_copy(write):
    b = Bundle("shuffle")
    x = b.channels_last(b.input(b.values([2, 12, 4, 5])), 4)
    groups = b.node("Reshape", x, b.constant([2, 3, 4, 4, 5]))
    swapped = b.node("Transpose <perm = [0, 2, 1, 3, 4]>", groups)
    y = b.channels_last(b.node("Reshape", swapped, b.constant([2, 12, 4, 5])), 4)
    b.outputs.append(b.node("GlobalMaxPool", y))
    assert sorted(copies(b, write)) == ["Convert", "Rearrange"]


def test_contiguous_parts_are_views_and_constants_are_converted_once(write):
    b = Bundle("parts")
    x = b.channels_last(b.input(b.values([1, 6, 9])), 3)
    left, right = b.node("Split <axis = 2>", x, b.constant([4, 5]), outputs=2)
    middle = b.node("Slice", right, *(b.constant([n]) for n in (1, 3, 2)))
    joined = b.node("Concat <axis = 2>", middle, b.constant(b.values([1, 6, 3])), left)
    b.outputs.append(b.node("GlobalAveragePool", joined))
    assert sorted(copies(b, write)) == ["Concat", "Convert"]
