"""Which layer is slow."""

import json
from itertools import pairwise

import onnx
import pytest

from tests.cases.kit import normal, peer_case
from tests.e2e.program import ONLY_NPU, ROOT, release, tensortap


@pytest.fixture
def block(write):
    nodes = "c = Conv(x, w) r = Relu(c) d = Conv(r, v) y = Softmax <axis = 1> (d)"
    weights = {"w": normal(16, 8, 3, 3) / 8, "v": normal(4, 16, 1, 1) / 4}
    return write(peer_case(nodes, {"x": normal(1, 8, 32, 32)}, **weights))


def assert_profiles_block(report):
    rows = {row["node"]: row for row in report["profile"] if row["kernel"] == "htp"}
    heavy = rows["Conv_c"]
    assert (heavy["op"], heavy["with"]) == ("Conv", ["Relu_r"])
    assert heavy["ms"] > 0 and heavy["gflops"] > 0 and "Relu_r" not in rows
    assert heavy["input_shapes"] == [[1, 8, 32, 32], [16, 8, 3, 3]]
    assert heavy["output_shape"] == [1, 16, 30, 30]
    assert rows["Softmax_y"]["ms"] > 0
    on_npu = sum(row["ms"] for row in report["profile"] if row["backend"] == "qnn")
    assert report["npu_ms"] == pytest.approx(on_npu)
    assert 0 < report["outside_npu_ms"] == pytest.approx(report["mean_ms"] - on_npu, abs=1e-3)


def test_a_fused_group_goes_by_its_heavy_op(block):
    words = ("bench", block, *ONLY_NPU, "--profile", "--runs", 2)
    assert_profiles_block(tensortap.json(*words))
    table = release(*words).stdout
    assert "Conv+Relu" in table and "1x8x32x32, 16x8x3x3 -> 1x16x30x30" in table
    assert "ms outside it" in table


def test_a_compiled_file_has_the_same_profile(block, tmp_path):
    release("compile", block, "-o", tmp_path / "compiled.onnx")
    assert_profiles_block(
        tensortap.json("bench", tmp_path / "compiled.onnx", "--profile", "--runs", 2)
    )


def test_a_file_that_records_no_layers_has_a_row_for_each_op():
    stored = ROOT / "tests/stored/c7a9cbf"
    words = (
        "bench",
        stored / "compiled.onnx",
        "-i",
        stored / "input.npz",
        "--profile",
        "--runs",
        1,
    )
    rows = {(row["node"], row["op"]) for row in tensortap.json(*words)["profile"]}
    nodes = {(node.name, node.op_type) for node in onnx.load(stored / "model.onnx").graph.node}
    assert {("conv", "Conv"), ("argmax", "ArgMax")} <= rows & nodes


@pytest.mark.parametrize("target", [(), ONLY_NPU])
def test_the_trace_has_the_layers_end_to_end(target, block, tmp_path):
    report = tensortap.json(
        "bench", block, *target, "--runs", 2, "--trace", tmp_path / "trace.json"
    )
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    whole, *layers = [event for event in events if event["ph"] == "X"]
    assert {e["tid"] for e in layers} <= {e["tid"] for e in events if e["ph"] == "M"}
    assert sorted(e["name"] for e in layers) == sorted(row["node"] for row in report["profile"])
    names = [event["name"] for event in layers]
    assert names.index("Conv_c") < names.index("Conv_d") < names.index("Softmax_y")
    assert all(a["ts"] + a["dur"] <= b["ts"] + 1e-6 for a, b in pairwise(layers))
    assert whole["dur"] == pytest.approx(1e3 * report["mean_ms"], abs=0.01)


def test_the_trace_replaces_no_input(block):
    before = (block / "model.onnx").read_bytes()
    release("bench", block, "--trace", block / "model.onnx", status=2)
    assert (block / "model.onnx").read_bytes() == before
