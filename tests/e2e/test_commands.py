"""What each command prints, and how it exits."""

import json

import numpy as np
import onnx
import pytest

from tests.cases.kit import Case, f32, normal, peer_case
from tests.e2e.program import CNN, tensortap


def identity(given, expected, kind="float"):
    text = f"({kind}[N] x) => ({kind}[M] y) {{ y = Identity(x) }}"
    return Case(text).call({"x": given}, expected)


def test_run_summarises_saves_and_counts(write, tmp_path):
    case = Case("(float[N] x) => (float[N] y) { y = Neg(x) }")
    for length in (2, 3, 2):
        case.call({"x": np.arange(length)}, np.zeros(length))
    report = tensortap.json("run", write(case), "-o", tmp_path / "out")
    assert (report["plans_built"], report["plan_hits"]) == (2, 1)
    (output,) = report["outputs"]
    assert (output["name"], output["shape"], output["dtype"], output["min"]) == (
        "y",
        [2],
        "float32",
        -1,
    )
    assert np.load(tmp_path / "out/sample_1/y.npy").tolist() == [0, -1, -2]


def test_random_inputs_are_seeded_and_announced():
    first, second = tensortap("run", CNN), tensortap("run", CNN)
    assert first.stdout == second.stdout
    assert "seeded random" in first.stderr


def test_flags_go_anywhere_with_either_spelling():
    assert tensortap.json("--force_resize", "--threads=1", "run", CNN)["plans_built"] == 1


@pytest.mark.parametrize(
    ("given", "expected", "flags", "passes"),
    [
        ([1.0005, 100], [1, 100], [], True),
        ([1.002, 100], [1, 100], [], False),
        ([1.002, 100], [1, 100], ["--rtol", 1e-2], True),
        ([1.002, 100], [1, 100], ["--max-error", 1e-4], True),
        ([1.02, 100], [1, 100], ["--max-error", 1e-4], False),
        ([np.nan, np.inf, 1], [np.nan, np.inf, 1], [], True),
        ([np.nan, 1], [1, 1], ["--max-error", 10], False),
        ([-np.inf, 1], [np.inf, 1], ["--max-error", 10], False),
        ([np.inf, 2], [np.inf, 1], ["--max-error", 0.5], False),
        ([0, 0], [0, 0], ["--max-error", 0], True),
        ([1, 1], [1], ["--max-error", 10], False),
    ],
)
def test_tolerances(given, expected, flags, passes, write):
    tensortap("test", write(identity(given, expected)), *flags, status=0 if passes else 1)


def test_integers_must_be_equal(write):
    folder = write(identity([2**60 + 1], [2**60], "int64"))
    tensortap("test", folder, "--max-error", 1, "--rtol", 1, status=1)


def test_a_case_may_bring_its_tolerance(write):
    folder = write(identity([1.05], [1]).attach("data.json", {"rtol": 0.1, "atol": 0}))
    tensortap("test", folder)
    tensortap("test", folder, "--rtol", 1e-3, status=1)


def test_test_counts_folders_and_exits_with_the_worst(write):
    good, wrong = write(identity([1], [1])), write(identity([1], [2]))
    refused = write(Case("(float[1] x) => (float[1] y) { y = Frobnicate(x) }").call({"x": 1}, 1))
    assert tensortap("test", good, wrong, status=1).stdout.endswith("\n1 passed, 1 failed\n")
    report = tensortap.json("test", refused, wrong, good, status=2)
    assert [case["result"] for case in report["cases"]] == ["refused", "mismatch", "passed"]


def test_a_case_with_nothing_to_compare_does_not_pass(write):
    folder = write(identity([1], [1]))
    (folder / "test_data_set_0/output_0.pb").unlink()
    assert "no output_K.pb" in tensortap("test", folder, status=2).stdout


def test_unnamed_tensors_match_by_position_and_data_sets_run_in_numeric_order(write):
    case = Case("(float[1] a, float[1] b) => (float[1] y, float[1] z) { y = Sub(a, b) z = Neg(a) }")
    for n in range(11):
        case.call({"a": n, "b": 1}, n - 1, -n)
    for given, expected in case.calls:
        for tensor in [*given, *expected]:
            tensor.name = ""
    folder = write(case)
    tensortap("test", folder)
    samples = tensortap.json("run", folder)["samples"]
    assert [sample["outputs"][1]["min"] for sample in samples] == [-n for n in range(11)]


def test_inspect_places_every_source_node(write):
    nodes = """
        two = Constant <value = float {2}> ()
        four = Mul(two, two)
        shape = Shape(x)
        scaled = Mul(x, four)
        y = Reshape(scaled, shape)
    """
    assert tensortap.placements(write(peer_case(nodes, {"x": normal(2, 3)}))) == {
        "Constant_two": "folded",
        "Mul_four": "folded",
        "Shape_shape": "host",
        "Mul_scaled": "cpu",
        "Reshape_y": "cpu",
    }


def test_nodes_without_a_unique_name_are_named_after_their_output(write):
    case = peer_case("a = Neg(x) b = Neg(a) c = Neg(b) y = Neg(c)", {"x": f32([1])})
    for node, name in zip(case.model.graph.node, ["same", "same", "", "own"], strict=True):
        node.name = name
    assert list(tensortap.placements(write(case))) == ["Neg_a", "Neg_b", "Neg_c", "own"]


def test_bench_reports_its_figures():
    report = tensortap.json(
        "bench", CNN, "--runs", 5, "--threads", 2, "--profile", env={"TENSORTAP_ISA": "scalar"}
    )
    assert (report["runs"], report["threads"], report["isa"]) == (5, 2, "scalar")
    assert 0 < report["min_ms"] <= report["median_ms"]
    assert report["load_ms"] > 0
    assert 1 < report["base_rss_mb"] < report["peak_rss_mb"]
    assert "Conv_mixed" in [row["node"] for row in report["profile"]]


def test_doctor_finds_the_real_library():
    report = tensortap.json("doctor")
    assert report["qnn"]["found"], report["qnn"]
    assert report["qnn"]["api_version"].startswith("2.")
    assert report["cpu"]["isas"][0] == "scalar"


def test_debug_measures_each_layer_in_the_models_names(tmp_path):
    report = tensortap.json("debug", CNN, "--backend", "qnn", "-o", tmp_path)
    assert (report["verdict"], report["culprits"], report["fix"]) == ("healthy", [], None)
    assert report["target_builds"] == 2
    names = [node.output[0] for node in onnx.load(CNN).graph.node]
    assert [layer["tensor"] for layer in report["layers"]] == names
    assert all(45 < layer["snr_db"] < 90 for layer in report["layers"])
    assert json.loads((tmp_path / "debug.json").read_text()) == report


def test_debug_shows_where_fp16_overflows(write):
    nodes = "a = Relu(x) square = Mul(a, a) y = Sqrt(square)"
    folder = write(peer_case(nodes, {"x": f32([[1, 2, 1000, 2000]])}))
    report = tensortap.json("debug", folder, "--backend", "qnn", "--no-check", status=1)
    assert report["verdict"] == "faulty"
    assert [(c["node"], c["kind"]) for c in report["culprits"]] == [("Mul_square", "overflow")]
    is_wrong = [bool(layer["mismatched"]) or layer["max_error"] > 0.1 for layer in report["layers"]]
    assert is_wrong == [False, True, True]


def test_debug_does_not_let_a_mask_hide_or_fake_an_error(write):
    mask = f32([0, 0, np.finfo("f4").min, np.finfo("f4").min])
    folder = write(peer_case("s = Add(x, mask) y = Softmax(s)", {"x": normal(3, 4)}, mask=mask))
    masked = tensortap.json("debug", folder, "--backend", "qnn")["layers"][0]
    assert masked["masked"] == 6
    assert 1e-5 < masked["max_error"] < 1e-3


@pytest.mark.parametrize(
    "command", ["run", "debug", "compare", "compile", "inspect", "bench", "test", "doctor"]
)
def test_help(command):
    assert f"tensortap {command}" in tensortap("--help").stdout
    assert "Example:" in tensortap(command, "--help").stdout
