"""The QNN backend, on Qualcomm's real library."""

import numpy as np
import pytest

from tests.cases.kit import Case, f32, i64, normal, peer_case
from tests.e2e.program import CNN, NPU, ONLY_NPU, read_dump, tensortap


@pytest.mark.parametrize(
    "node",
    [
        "Relu(x)",
        "Abs(x)",
        "Neg(x)",
        "Exp(x)",
        "LeakyRelu(x)",
        "Sigmoid(x)",
        "Tanh(x)",
        "HardSwish(x)",
        "HardSigmoid(x)",
        "Gelu(x)",
        "Clip(x, low)",
        "Pow(x, two)",
        "Cast <to = 10> (x)",
    ],
)
def test_element_wise_ops(node, write):
    case = peer_case(f"y = {node}", {"x": normal(2, 5, 8) * 2}, opset=20, low=f32(-1), two=f32(2))
    tensortap("test", write(case), *ONLY_NPU, "--max-error", 1e-2)


@pytest.mark.parametrize("lowest", [np.finfo("f4").min, -1e9, -1e4])
def test_masks_that_stand_for_minus_infinity(lowest, write):
    nodes = """
        kept = Cast <to = 1> (keep)
        drop = Sub(one, kept)
        mask = Mul(drop, lowest)
        masked = Add(x, mask)
        y = Softmax(masked)
    """
    inputs = {
        "x": f32([[1, 2, 3, 4], [-40, 1, 2, -43]]),
        "keep": i64([[1, 1, 0, 0], [0, 1, 1, 0]]),
    }
    # With the mask added, the scores near -40 overflow FP16.
    case = peer_case(nodes, inputs, one=f32(1), lowest=f32(lowest))
    tensortap("test", write(case), *ONLY_NPU, "--max-error", 5e-3)


@pytest.mark.parametrize("counted", [0, 1])
@pytest.mark.parametrize(("size", "stride", "pad"), [(5, 1, 2), (3, 2, 1), (3, 1, 1), (2, 2, 1)])
def test_padded_averages(size, stride, pad, counted, write):
    window = f"kernel_shape = {[size] * 2}, strides = {[stride] * 2}, pads = {[pad] * 4}"
    node = f"y = AveragePool <{window}, count_include_pad = {counted}> (x)"
    folders = [write(peer_case(node, {"x": normal(1, 3, n, n) + 2})) for n in (5, 8)]
    tensortap("test", *folders, *NPU, "--max-error", 5e-3)


def test_a_real_number_past_fp16_is_not_clamped(write):
    folder = write(peer_case("y = Mul(x, big)", {"x": f32([0.01, 0.02])}, big=f32(1e5)))
    tensortap("test", folder, *NPU)
    tensortap.refuses("run", folder, *ONLY_NPU, saying=["Mul_y", "too large for FP16"], status=3)


def test_a_fallback_is_announced_explained_and_right(write):
    nodes = "a = Relu(x) b = Det(a) c = Sigmoid(x) d = Det(c) y = Add(b, d)"
    folder = write(peer_case(nodes, {"x": normal(8, 2, 2)}))
    assert "2 nodes ran on the CPU" in tensortap("test", folder, *NPU, "--max-error", 5e-3).stderr
    nodes = tensortap.json("inspect", folder, *NPU)["nodes"]
    assert [node["backend"] for node in nodes] == ["qnn", "cpu", "qnn", "cpu", "qnn"]
    assert "more digits than FP16 has" in nodes[1]["reason"]
    assert tensortap.json("debug", folder, *NPU)["target"]["partitions"] == 3
    tensortap.refuses("run", folder, *ONLY_NPU, saying=["Det_b", "allow fallback"], status=3)


def test_a_failure_in_the_library_is_named_and_explained(write):
    case = Case("(int64[1] i) => (float[1,2] y) { y = Gather(table, i) }", table=normal(3, 2))
    done = tensortap("run", write(case.call({"i": 7}, [0, 0])), *NPU, status=3)
    assert done.stdout == ""
    assert "'Gather_y'" in done.stderr
    assert "graph_execute failed with 1100" in done.stderr
    assert "index out of range" in done.stderr


def test_an_int64_that_does_not_fit_is_refused_rather_than_wrapped(write):
    folder = write(peer_case("y = Cast <to = 1> (x)", {"x": i64([2**32 + 1])}))
    tensortap.refuses("run", folder, *NPU, "--no-check", saying=["'x'", "does not fit in int32"])


@pytest.mark.parametrize("soc", ["sm8550", "69"])
def test_other_socs(soc):
    report = tensortap.json("debug", CNN, *ONLY_NPU, "--soc", soc)
    assert report["verdict"] == "healthy"


def test_a_soc_without_fp16_falls_back():
    placements = tensortap.placements(CNN, *NPU, "--soc", "SM8350")
    assert set(placements.values()) == {"cpu"}


def test_a_node_that_fails_to_finalize_moves_to_the_cpu_with_its_twins(write):
    spread = "ConvTranspose <strides = [3,1,2]>"
    nodes = f"a = Relu(x) b = {spread} (a, w) c = Abs(x) d = {spread} (c, w) y = Add(b, d)"
    folder = write(peer_case(nodes, {"x": normal(2, 3, 7, 7, 7)}, w=normal(3, 2, 1, 2, 1)))
    flags = (*NPU, "--no-workarounds")
    tensortap("test", folder, *flags, "--max-error", 5e-3)
    nodes = tensortap.json("inspect", folder, *flags)["nodes"]
    assert [node["backend"] for node in nodes] == ["qnn", "cpu", "qnn", "cpu", "qnn"]
    assert "cannot finalize" in nodes[1]["reason"]
    failure = tensortap("run", folder, *flags, "--no-fallback", status=3).stderr
    assert "'ConvTranspose_b'" in failure
    assert "graph_finalize failed with 1002" in failure


def test_what_the_cpu_computes_keeps_its_precision(write):
    case = peer_case(
        "a = Det(x) y = Reshape(a, shape)", {"x": normal(4, 3, 3) * 99}, shape=i64([2, 2])
    )
    tensortap("test", write(case), *NPU, "--max-error", 1e-5)


def test_an_empty_cache_can_be_joined(write):
    case = peer_case(
        "y = Concat <axis = 1> (past, x)", {"past": normal(2, 0, 4), "x": normal(2, 3, 4)}
    )
    tensortap("test", write(case), *ONLY_NPU, "--max-error", 1e-3)


def test_the_profile_has_a_row_for_each_node():
    report = tensortap.json("bench", CNN, *ONLY_NPU, "--runs", 1, "--profile")
    times = {row["node"]: row["ms"] for row in report["profile"] if row["kernel"] == "htp"}
    assert {"Conv_mixed", "MaxPool_pooled", "Softmax_classes"} <= {n for n in times if times[n]}
    assert sum(times.values()) <= report["median_ms"]


def test_tuning_changes_no_result(tmp_path):
    tuning = ["--htp_performance_mode", "burst", "--vtcm_mb", 2, "--hvx-threads", 2]
    tuning += ["--htp_graph_finalization_optimization_mode", 3]
    usual, tuned = (tensortap.json("run", CNN, *ONLY_NPU, *flags) for flags in ([], tuning))
    assert usual["outputs"] == tuned["outputs"]
    files = []
    for vtcm in (2, 8):
        tensortap("compile", CNN, "--vtcm-mb", vtcm, "-o", tmp_path / "built.onnx")
        files.append((tmp_path / "built.onnx").read_bytes())
    assert files[0] != files[1]


@pytest.mark.parametrize(
    ("flag", "value", "saying"),
    [
        ("--htp-performance-mode", "fast", "burst"),
        ("--vtcm-mb", 9, "SM8650 has 8"),
        ("--hvx-threads", 99, "HVX"),
        ("--htp-graph-finalization-optimization-mode", 4, "0 to 3"),
    ],
)
def test_bad_tuning_is_refused(flag, value, saying):
    tensortap.refuses("run", CNN, *NPU, flag, value, saying=[value, saying])


def test_a_long_axis_is_cut_into_rows(write, tmp_path):
    inputs = {"x": normal(2, 1, 6000), "z": normal(3, 6000)}
    folder = write(peer_case("a = Add(x, z) y = Mul(a, gain)", inputs, gain=normal(3, 1)))
    tensortap("test", folder, *ONLY_NPU, "--max-error", 2e-3)
    tensortap("run", folder, *NPU, "--dump-intermediate-outputs", "--dump-dir", tmp_path / "dump")
    assert "2x3x6x1000" in [row["dimensions"] for row in read_dump(tmp_path / "dump").values()]
