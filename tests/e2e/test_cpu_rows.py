"""The CPU backend's norms, reductions, pools, resizing and masks, in both layouts."""

import numpy as np
import pytest

from tests.cases.kit import Case, f32, normal
from tests.e2e.bundle import Bundle
from tests.e2e.program import tensortap

LONG = [[2, 3, 5000], [1, 520, 70], [1, 2, 70, 70]]


def some_shape(b, least_rank=1):
    return b.chance.choice(LONG) if b.chance.random() < 0.15 else b.shape(least_rank)


def softmax(b):
    shape = b.shape()
    op = b.chance.choice(["Softmax", "LogSoftmax"])
    x = b.in_any_layout(b.values(shape) - 100)
    b.output(b.node(f"{op} <axis = {b.chance.randrange(len(shape))}>", x))


def layer_norm(b):
    shape = b.shape(sizes=(3, 5, 9, 35))
    axis = b.chance.randrange(len(shape))
    op, operands, outputs = b.chance.choice(
        [
            ("LayerNormalization", 2, 3),
            ("RMSNormalization", 1, 1),
            ("SimplifiedLayerNormalization", 1, 2),
        ]
    )
    rows = [b.constant(b.values(b.chance.choice([shape[axis:], shape]))) for _ in range(operands)]
    count = b.chance.randint(1, outputs)
    y = b.node(f"{op} <axis = {axis}>", b.in_any_layout(b.values(shape)), *rows, outputs=count)
    b.output(*([y] if count == 1 else y))


def skip_norm(b):
    shape = b.shape(2, 3, sizes=(3, 5, 9, 35))
    op, most = b.chance.choice(
        [("SkipLayerNormalization", 3), ("SkipSimplifiedLayerNormalization", 2)]
    )
    skip = b.input(b.values(b.chance.choice([shape, shape[1:]])))
    rows = [b.constant(b.values(shape[-1:])) for _ in range(b.chance.randint(1, most))]
    count = b.chance.choice([1, 4])
    y = b.node(f"com.microsoft.{op}", b.input(b.values(shape)), skip, *rows, outputs=count)
    b.output(*([y] if count == 1 else y))


def channel_norm(b):
    shape = b.shape(3, sizes=(3, 5, 9, 35))
    x = b.in_any_layout(b.values(shape))
    axes = b.constant([1])
    centred = b.node("Sub", x, b.node("ReduceMean", x, axes))
    variance = b.node("ReduceMean", b.node("Mul", centred, centred), axes)
    unit = b.node("Div", centred, b.node("Sqrt", b.node("Add", variance, b.constant(f32(0.01)))))
    b.output(b.node("Mul", unit, b.constant(b.values([shape[1]] + [1] * (len(shape) - 2)))))


def group_norm(b):
    shape = list(some_shape(b, 2))
    groups, shape[1] = shape[1], shape[1] * b.chance.choice([1, 3])
    op = f"GroupNormalization <num_groups = {groups}, epsilon = 0.1>"
    rows = (b.constant(b.values(shape[1:2])) for _ in range(2))
    x = b.in_any_layout(b.values(shape) + 10)
    b.output(
        b.node("InstanceNormalization <epsilon = 0.1>" if groups == shape[1] else op, x, *rows)
    )


def reduce(b):
    shape = some_shape(b)
    x = b.in_any_layout(b.values(shape) + 9)
    if len(shape) > 2 and b.chance.random() < 0.3:
        b.output(b.node(b.chance.choice(["GlobalAveragePool", "GlobalMaxPool"]), x))
        return
    axes = b.chance.sample(range(len(shape)), b.chance.randint(1, len(shape)))
    kind = b.chance.choice(["Sum", "Mean", "Max", "Min", "L2", "SumSquare"])
    b.output(b.node(f"Reduce{kind} <keepdims = {b.chance.randint(0, 1)}>", x, b.constant(axes)))


def arg_max(b):
    shape = some_shape(b)
    values = np.round(b.values(shape))
    values[b.numbers.random(shape) < b.chance.choice([0, 0.002, 0.2])] = np.nan
    op = b.chance.choice(["ArgMax", "ArgMin"])
    flags = f"keepdims = {b.chance.randint(0, 1)}, select_last_index = {b.chance.randint(0, 1)}"
    axis = b.chance.choice([b.chance.randrange(len(shape)), int(np.argmax(shape))])
    b.output(b.node(f"{op} <axis = {axis}, {flags}>", b.in_any_layout(values)))


def pool(b):
    rank = b.chance.randint(1, 3)
    lists = {
        "kernel_shape": (2, 3, rank),
        "strides": (1, 3, rank),
        "dilations": (1, 2, rank),
        "pads": (0, 1, 2 * rank),
    }
    window = ", ".join(
        f"{name} = {[b.chance.randint(low, high) for _ in range(count)]}"
        for name, (low, high, count) in lists.items()
    )
    window += f", ceil_mode = {b.chance.randint(0, 1)}"
    average = f"AveragePool <{window}, count_include_pad = {b.chance.randint(0, 1)}>"
    shape = [2, b.chance.choice([1, 9, 70]), *(b.chance.randint(5, 7) for _ in range(rank))]
    b.output(b.node(b.chance.choice([f"MaxPool <{window}>", average]), b.input(b.values(shape))))


def resize(b):
    shape = b.shape(3, 4, sizes=(1, 3, 5, 9, 70))
    sizes = shape[:2] + [b.chance.choice([size, 2 * size, 4, 13]) for size in shape[2:]]
    mode = b.chance.choice(["nearest", "linear", "cubic"])
    mapping = b.chance.choice(["half_pixel", "asymmetric", "align_corners"])
    op = f'Resize <mode = "{mode}", coordinate_transformation_mode = "{mapping}"'
    op += f", antialias = {b.chance.randint(0, mode != 'nearest')}>"
    b.output(b.node(op, b.in_any_layout(b.values(shape)), '""', '""', b.constant(sizes)))


def typed_loop(b):
    shape, dtype = b.shape(), b.chance.choice(["f4", "i4", "i8"])

    def operand(kind=dtype):
        sizes = [b.chance.choice([size, size, 1]) for size in shape[b.chance.randint(0, 1) :]]
        return b.in_any_layout(
            np.asarray(np.round(b.values(sizes, kind)), kind)
            if kind != "?"
            else b.values(sizes, kind)
        )

    relation = b.chance.choice(["Equal", "Less", "Greater", "LessOrEqual", "GreaterOrEqual"])
    mask = b.node(relation, operand(), operand())
    mask = b.node(b.chance.choice(["And", "Or", "Xor"]), b.node("Not", mask), operand("?"))
    y = b.node("Where", mask, operand(), operand())
    if dtype != "f4":
        y = b.node(b.chance.choice(["Add", "Sub", "Mul"]), y, operand())
    to = b.chance.choice({"f4": [9], "i4": [1, 7], "i8": [1, 6, 9]}[dtype])
    b.output(
        y, b.node(f"Cast <to = {to}>", y), b.node(f"Cast <to = {b.chance.choice([1, 7])}>", mask)
    )


KERNELS = {
    softmax: "softmax",
    layer_norm: "layer_norm",
    skip_norm: "layer_norm",
    channel_norm: "layer_norm",
    group_norm: "group_norm",
    reduce: "reduce",
    arg_max: "arg_max",
    pool: "pool",
    resize: "resize",
    typed_loop: "typed_loop",
}


@pytest.mark.parametrize("make", KERNELS)
def test_sweep(make, write):
    ran = Bundle.of(make, 40).check(write, 0 if make in (arg_max, typed_loop) else 1e-5)
    kernels = {kernel for _, kernel in ran}
    assert KERNELS[make] in kernels
    assert kernels <= {KERNELS[make], "copy", "view", "pool"}


@pytest.mark.parametrize(
    "nodes",
    [
        "y = LayerNormalization(x, scale, bias)",
        "y = InstanceNormalization(x, scale, bias)",
        "t = Transpose<perm = [0, 2, 1]>(x)  y = InstanceNormalization(t, scale, bias)",
        "t = Conv(x, identity)  y = InstanceNormalization(t, scale, bias)",
    ],
)
@pytest.mark.parametrize("spread", [0, 1e-2])
def test_a_large_offset_costs_a_norm_no_accuracy(nodes, spread, write):
    """A mean that is one rounding off is multiplied by 1 / sqrt(variance + epsilon)."""
    x = f32([1000.1, -333.3, 7.7, 12345.6]).reshape(4, 1, 1) + spread * normal(4, 7, 7)
    rows = np.float64(x.transpose(0, 2, 1) if "Transpose" in nodes else x)
    centred = rows - rows.mean(-1, keepdims=True)
    y = centred / np.sqrt(np.mean(centred**2, -1, keepdims=True) + 1e-5) + 1
    ones = f32(np.ones(7))
    text = f"(float[4,7,7] x) => (float[4,7,7] y) {{{nodes}}}"
    case = Case(text, scale=ones, bias=ones, identity=f32(np.eye(7)[..., None]))
    tensortap("test", write(case.call({"x": x}, y)), "--max-error", 1e-6)
