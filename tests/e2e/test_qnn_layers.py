"""Seeded sweeps of the convolutions and matrix products on the NPU."""

import numpy as np
import pytest

from tests.cases.kit import normal, peer_case
from tests.e2e.program import release

COUNT = 40


def layer_case(node, x, random, **weights):
    """A third of the cases get their weights as inputs."""
    if random.random() < 1 / 3:
        return peer_case(node, {"x": x, **weights})
    return peer_case(node, {"x": x}, **weights)


def convolution(random, op):
    axes = random.choice([1, 2, 2, 3])

    def each(low, high, times=1):
        return random.integers(low, high + 1, axes * times).tolist()

    group = int(random.choice([1, 1, 2, 4]))
    channels, filters = int(random.choice([1, 3, 8])), int(random.choice([1, 2, 9]))
    kernel, strides = each(1, 4 if axes < 3 else 2), each(1, 3)
    pads = [int(random.integers(size)) for size in kernel * 2]
    attributes = f"group = {group}, strides = {strides}, pads = {pads}"
    if op == "Conv":
        attributes += f", dilations = {each(1, 2 if axes < 3 else 1)}"
        shape = (filters * group, channels, *kernel)
    else:
        attributes += f", output_padding = {[int(random.integers(s)) for s in strides]}"
        shape = (channels * group, filters, *kernel)
    weights = {"w": normal(*shape)} | ({"b": normal(filters * group)} if random.integers(2) else {})
    x = normal(random.integers(1, 3), channels * group, *each(7, 11 if axes < 3 else 7))
    node = f"y = {op} <{attributes}> (x, {', '.join(weights)})"
    return f"{node} of {x.shape} and {shape}", layer_case(node, x, random, **weights)


def product(random, op):
    m, k, n = random.choice([1, 3, 32, 37], 3).tolist()
    if op == "Gemm":
        a, b = random.integers(2, size=2)
        alpha, beta = random.choice([1, 1, 0.5], 2)
        c = [(), (n,), (1, n), (m, 1), (m, n)][random.integers(5)]
        node = f"y = Gemm <transA = {a}, transB = {b}, alpha = {alpha}, beta = {beta}> (x, w, c)"
        x, w = normal(*(m, k)[:: 1 - 2 * a]), normal(*(k, n)[:: 1 - 2 * b], seed=1)
        return node, layer_case(node, x, random, w=w, c=normal(*c))
    batches = [(), (2,), (1, 3), (2, 1), (2, 3, 2), (2, 1, 3, 2)]
    batch = batches[random.integers(len(batches))]
    left = [(k,), (m, k), (*batch, m, k), (*batch, m, k)][random.integers(4)]
    right = [(k,), (k, n), (*batch, k, n), (*batch, k, n)][random.integers(4)]
    case = layer_case("y = MatMul(x, w)", normal(*left) + 1, random, w=normal(*right, seed=1) + 1)
    return f"{left} x {right}", case


@pytest.mark.slow
@pytest.mark.parametrize(
    ("op", "make", "least_on_npu"),
    [
        ("Conv", convolution, COUNT),
        ("ConvTranspose", convolution, COUNT // 2),
        ("Gemm", product, COUNT),
        ("MatMul", product, COUNT),
    ],
)
def test_sweep(op, make, least_on_npu, write):
    random = np.random.default_rng(5)
    made = [make(random, op) for _ in range(COUNT)]
    labels = {str(write(case)): label for label, case in made}
    words = ["--backend", "qnn", "--max-error", 5e-3]
    cases = release.json("test", *labels, *words, "--no-fallback", status=(0, 1, 3))["cases"]
    refused = {case["name"]: case["message"] for case in cases if case["result"] == "refused"}
    wrong = [f"{labels[c['name']]}: {c['message']}" for c in cases if c["result"] == "mismatch"]
    assert not wrong, "\n".join(wrong)
    assert COUNT - len(refused) >= least_on_npu, "\n".join(
        f"{labels[name]}: {message}" for name, message in refused.items()
    )
    if refused:
        release("test", *refused, *words)
