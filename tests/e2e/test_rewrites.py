"""Passes and fusions apply where they should, and never change the answer."""

import numpy as np
import pytest

from tests.cases.kit import f32, i64, normal, peer_case
from tests.e2e.program import tensortap


@pytest.fixture
def ops_after(write):
    """Checks a case, and gives the ops that really run."""

    def check(case):
        folder = write(case)
        tensortap("test", folder, "--max-error", 1e-5)
        rows = tensortap.json("bench", folder, "--runs", 1, "--profile")["profile"]
        return sorted(row["op"] for row in rows if row["op"] != "Convert")

    return check


def batch_norm(outputs="y", conv="Conv(x, w)"):
    statistics = {
        "g": normal(4, seed=1),
        "b": normal(4, seed=2),
        "m": normal(4),
        "v": f32([1, 2, 3, 4]),
    }
    nodes = f"c = {conv} same = Identity(c) y = BatchNormalization(same, g, b, m, v)"
    return peer_case(nodes, {"x": normal(2, 3, 5, 5)}, outputs, w=normal(4, 3, 3, 3), **statistics)


def test_batch_norm_folds_into_conv(ops_after):
    assert ops_after(batch_norm()) == ["Conv"]
    assert ops_after(batch_norm(conv="Conv(x, w, m)")) == ["Conv"]


def test_batch_norm_stays_if_the_conv_is_read_elsewhere(ops_after):
    assert "BatchNormalization" in ops_after(batch_norm(outputs="y, c"))


def layer_norm(axes="[-1]", second_axes=None, square="Pow(d, two)", gain=(6,)):
    nodes = f"""
        mean = ReduceMean <axes = {axes}> (x)
        d = Sub(x, mean)
        square = {square}
        variance = ReduceMean <axes = {second_axes or axes}> (square)
        safe = Add(variance, epsilon)
        deviation = Sqrt(safe)
        unit = Div(d, deviation)
        scaled = Mul(gain, unit)
        y = Add(scaled, bias)
    """
    numbers = {"two": f32(2), "four": f32(4), "epsilon": f32(0.01)}
    return peer_case(
        nodes, {"x": normal(2, 6, 6)}, gain=normal(*gain), bias=normal(6, seed=1), **numbers
    )


@pytest.mark.parametrize(
    "form",
    [
        {},
        {"square": "Mul(d, d)"},
        {"axes": "[2]"},
        {"axes": "[1]"},
        {"axes": "[-2, -1]"},
        {"gain": (6, 1)},
        {"gain": (3, 1, 1, 6)},
    ],
    ids=str,
)
def test_layer_norm_is_recognised(form, ops_after):
    assert ops_after(layer_norm(**form)) == ["LayerNormalization"]


@pytest.mark.parametrize(
    "form", [{"second_axes": "[1]"}, {"square": "Pow(d, four)"}, {"square": "Mul(x, x)"}], ids=str
)
def test_look_alikes_of_layer_norm_are_not(form, ops_after):
    assert "LayerNormalization" not in ops_after(layer_norm(**form))


@pytest.mark.parametrize(
    ("square", "unit", "is_fused"),
    [
        ("Mul(x, x)", "unit = Div(x, root)", True),
        ("Pow(x, two)", "inverse = Div(one, root) unit = Mul(x, inverse)", True),
        ("Pow(x, two)", "inverse = Reciprocal(root) unit = Mul(inverse, x)", True),
        ("Pow(x, two)", "inverse = Div(two, root) unit = Mul(x, inverse)", False),
        ("Pow(x, two)", "unit = Div(square, root)", False),
        ("Pow(x, two)", "unit = Mul(x, root)", False),
        ("Abs(x)", "unit = Div(x, root)", False),
    ],
)
@pytest.mark.parametrize("axes", [[-1], [1]], ids=str)
def test_rms_norm(square, unit, is_fused, axes, ops_after):
    nodes = f"""
        square = {square}
        mean = ReduceMean <axes = {axes}> (square)
        safe = Add(mean, epsilon)
        root = Sqrt(safe)
        {unit}
        y = Mul(gain, unit)
    """
    numbers = {"one": f32(1), "two": f32(2), "epsilon": f32(0.01)}
    ops = ops_after(peer_case(nodes, {"x": normal(2, 5, 6)}, gain=normal(6), **numbers))
    assert ops == ["RMSNormalization"] if is_fused else "RMSNormalization" not in ops


@pytest.mark.parametrize(
    ("scale", "product", "is_gelu"),
    [
        ("Div(x, root)", "p = Mul(x, gate) y = Mul(p, half)", True),
        ("Mul(inverse, x)", "p = Mul(half, x) y = Mul(p, gate)", True),
        ("Div(x, root)", "p = Mul(gate, half) y = Mul(x, p)", True),
        ("Div(root, x)", "p = Mul(x, gate) y = Mul(p, half)", False),
        ("Div(x, rough)", "p = Mul(x, gate) y = Mul(p, half)", False),
        ("Div(x, root)", "p = Mul(s, gate) y = Mul(p, half)", False),
    ],
)
def test_gelu(scale, product, is_gelu, ops_after):
    nodes = f"s = {scale} e = Erf(s) gate = Add(e, one) {product}"
    numbers = {"root": 2**0.5, "inverse": 0.5**0.5, "rough": 1.41, "one": 1, "half": 0.5}
    case = peer_case(nodes, {"x": normal(3, 11)}, **{k: f32(v) for k, v in numbers.items()})
    assert (ops_after(case) == ["Gelu"]) == is_gelu


@pytest.mark.parametrize(
    ("axis", "tail", "expected"),
    [
        (1, "y = Div(e, s)", ["Softmax"]),
        (1, "l = Log(s) y = Sub(d, l)", ["LogSoftmax"]),
        (0, "y = Div(e, s)", ["Div", "ReduceMax", "ReduceSum", "Sub"]),  # Exp is Sub's tail
        (1, "y = Div(d, s)", ["Div", "Exp", "ReduceMax", "ReduceSum", "Sub"]),
    ],
)
def test_softmax(axis, tail, expected, ops_after):
    nodes = f"m = ReduceMax <axes = [1]> (x) d = Sub(x, m) e = Exp(d) s = ReduceSum(e, axes) {tail}"
    assert ops_after(peer_case(nodes, {"x": normal(3, 4, 2)}, axes=i64([axis]))) == expected


def test_dropout_and_a_cast_like_of_a_constant_cost_nothing(ops_after):
    nodes = "p = MatMul(x, w) d = Dropout(p) b = CastLike(whole, d) y = Add(d, b)"
    case = peer_case(nodes, {"x": normal(2, 3)}, w=normal(3, 2), whole=i64([1, 2]))
    assert ops_after(case) == ["MatMul"]


@pytest.mark.parametrize(
    ("tail", "expected"),
    [
        ("a = Add(bias, p) r = Add(a, skip) y = Sigmoid(r)", ["MatMul"]),
        ("a = Relu(p) y = Add(a, skip)", ["MatMul"]),
        ("y = Add(p, column)", ["MatMul"]),
        ("y = Add(p, p)", ["Add", "MatMul"]),
        ("a = Relu(p) y = Tanh(a)", ["MatMul"]),
    ],
)
def test_epilogues(tail, expected, ops_after):
    inputs = {"x": normal(7, 5), "skip": normal(7, 7)}
    case = peer_case(
        f"p = MatMul(x, w) {tail}", inputs, w=normal(5, 7), bias=normal(7), column=normal(7, 1)
    )
    assert ops_after(case) == expected


def test_a_default_that_a_call_may_replace_is_not_folded(write):
    case = peer_case(
        "d = Add(w, w) y = Mul(x, d)", {"x": f32([1, 1]), "w": f32([5, 6])}, w=f32([1, 2])
    )
    tensortap("test", write(case.call({"x": [1, 1]}, f32([2, 4]))))


def test_nan_passes_through_fused_activations(write):
    x = f32([[np.nan, 1], [-1, -2]])
    case = peer_case("p = MatMul(x, w) y = Relu(p)", {"x": x}, w=f32(np.eye(2)))
    case.calls.clear()
    tensortap("test", write(case.call({"x": x}, f32([[np.nan, np.nan], [0, 0]]))))
