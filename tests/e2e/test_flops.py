"""The multiply-adds that `bench --profile` counts for each op."""

import numpy as np
import pytest

from tests.cases.kit import MICROSOFT, Case, f32, normal
from tests.e2e.program import tensortap

SCALES = {"s": f32(0.5), "z": np.uint8(1)}


def codes(*shape):
    return np.ones(shape, np.uint8)


def row(name, nodes, multiply_adds, x, **constants):
    return pytest.param(nodes, multiply_adds, x, constants, id=name)


def profile(write, nodes, x, constants, *flags):
    kind = "uint8" if x.dtype == np.uint8 else "float"
    text = f"({kind}{list(x.shape)} x) => (y) {{ {nodes} }}"
    case = Case(text, opset=23, domains=MICROSOFT, **constants)
    model = write(case) / "model.onnx"
    return tensortap.json("bench", model, "--runs", 3, "--profile", *flags)


COUNTS = [
    row("none", "y = Relu(x)", 0, normal(2, 3)),
    row(
        "grouped conv",
        "c = Conv<group=2, strides=[2,2], pads=[1,1,1,1]>(x, w) y = Relu(c)",
        (2 * 6 * 4 * 5) * (2 * 3 * 3),
        normal(2, 4, 8, 10),
        w=normal(6, 2, 3, 3),
    ),
    row(
        "transposed conv",
        "y = ConvTranspose<strides=[2]>(x, w)",
        (4 * 7) * (5 * 3),
        normal(1, 4, 7),
        w=normal(4, 5, 3),
    ),
    row("batches", "y = MatMul(x, w)", 2 * 6 * 3 * 5 * 7, normal(2, 1, 3, 5), w=normal(6, 5, 7)),
    row("vector first", "y = MatMul(x, w)", 2 * 5 * 7, normal(5), w=normal(2, 5, 7)),
    row("vector second", "y = MatMul(x, w)", 2 * 3 * 5, normal(2, 3, 5), w=normal(5)),
    row("gemm", "y = Gemm<transA=1, transB=1>(x, w)", 3 * 5 * 7, normal(5, 3), w=normal(7, 5)),
    row(
        "rows outermost",
        "y = com.microsoft.FusedMatMul<transBatchA=1>(x, w)",
        2 * 3 * 5 * 7,
        normal(3, 2, 5),
        w=normal(2, 5, 7),
    ),
    row("integer matmul", "y = MatMulInteger(x, w)", 3 * 5 * 7, codes(3, 5), w=codes(5, 7)),
    row("integer conv", "y = ConvInteger(x, w)", 4 * 9 * 8, codes(1, 2, 4, 4), w=codes(4, 2, 2, 2)),
    row(
        "qlinear matmul",
        "y = QLinearMatMul(x, s, z, w, s, z, s, z)",
        3 * 5 * 7,
        codes(3, 5),
        w=codes(5, 7),
        **SCALES,
    ),
    row(
        "qlinear conv",
        "y = QLinearConv(x, s, z, w, s, z, s, z)",
        4 * 9 * 8,
        codes(1, 2, 4, 4),
        w=codes(4, 2, 2, 2),
        **SCALES,
    ),
    row(
        "four bits",
        "y = com.microsoft.MatMulNBits<K=32, N=7, bits=4, block_size=32>(x, w, s)",
        3 * 32 * 7,
        normal(3, 32),
        w=codes(7, 1, 16),
        s=normal(7),
    ),
    row(
        "attention",
        "y = Attention<is_causal=1>(x, k, v)",
        (4 * 3) * 5 * (8 + 6),
        normal(1, 4, 3, 8),
        k=normal(1, 2, 5, 8),
        v=normal(1, 2, 5, 6),
    ),
    row(
        "multi-head attention",
        "y = com.microsoft.MultiHeadAttention<num_heads=2>(x, k, k)",
        (2 * 3) * 5 * (4 + 4),
        normal(1, 3, 8),
        k=normal(1, 5, 8),
    ),
    row(
        "projected attention",
        "y = com.microsoft.Attention<num_heads=2>(x, w)",
        3 * 5 * 24 + (2 * 3) * 3 * (4 + 4),
        normal(1, 3, 5),
        w=normal(5, 24),
    ),
    row(
        "attention with a cache",
        "y = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2>"
        "(x, k, k, past, past, last, total)",
        4 * 6 * (8 + 8),
        normal(1, 1, 32),
        k=normal(1, 1, 16),
        past=normal(1, 2, 9, 8),
        last=np.int32([5]),
        total=np.int32(6),
    ),
]


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize(("nodes", "multiply_adds", "x", "constants"), COUNTS)
def test_a_run_counts_two_flops_for_each_multiply_add(
    write, backend, nodes, multiply_adds, x, constants
):
    report = profile(write, nodes, x, constants, "--backend", backend)
    assert round(1e9 * report["gflop"]) == 2 * multiply_adds


def test_a_node_s_rate_is_its_work_over_its_time(write):
    constants = {"w": normal(50, 70)}
    rows = profile(write, "p = MatMul(x, w) y = Softmax(p)", normal(30, 50), constants)["profile"]
    flops = {entry["op"]: 1e6 * entry["gflops"] * entry["ms"] for entry in rows}
    assert flops["MatMul"] == pytest.approx(2 * 30 * 50 * 70, rel=1e-4)
    assert flops["Softmax"] == 0
