"""ONNX's own node tests: no wrong answer, no crash, and no refusal but FlexAttention."""

import re

import onnx
import pytest

from tests.cases.kit import Case
from tests.cases.node_tests import nodes_in, write_node_tests
from tests.e2e.program import tensortap

IN_SCOPE = 2098

# Tests whose stored answer is not what the graph, computed exactly op by op, gives. docs/figures.md
# has the reasons. Each is held to another standard below, and the list must match exactly.
ROUNDED_OTHERWISE = {
    "test_attention_4d_causal_fp16_expanded": 1e-3,
    "test_dft_inverse": 1e-7,
    "test_dft_inverse_opset19": 1e-7,
}
ROUNDED_OTHERWISE_UNFUSED = {
    f"test_logsoftmax_small_log_probability_{kind}_axis_{axis}_expanded{version}": bound
    for kind, bound in [("float16", 1e-3), ("float32", 1e-7), ("float64", 1e-15)]
    for axis in (-1, 0, 1)
    for version in ("", "_ver18")
}
COUNTS_THE_OVERHANG = "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True"


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    root = tmp_path_factory.mktemp("node_tests")
    return root, *write_node_tests(root)


def names_its_cause(message, model):
    ops = "|".join({node.op_type for node in nodes_in(model)})
    return re.search(rf"\b({ops})\b|element type \w+|attribute '\w+'", message)


def answered_by_peer(folder):
    case = Case("() => () {}")
    case.model = onnx.load(folder / "model.onnx")
    x = onnx.load_tensor(folder / "test_data_set_0/input_0.pb")
    return case.ask_peer(**{x.name: onnx.numpy_helper.to_array(x)})


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_node_tests(backend, suite, write, capsys):
    root, models, left_out = suite
    # A crash or a sanitizer's finding has another exit status.
    report = tensortap.json("test", *models, "--backend", backend, cwd=root, status=(0, 1, 2))
    results = {"passed": {}, "refused": {}, "mismatch": {}}
    for case in report["cases"]:
        results[case["result"]][case["name"]] = case["message"]
    counts = ", ".join(f"{len(cases)} {result}" for result, cases in results.items())
    with capsys.disabled():
        print(f"\nnode tests on {backend}: {counts}, of {len(models)}; {left_out} out of scope")

    assert len(report["cases"]) == len(models) == IN_SCOPE
    rounded = ROUNDED_OTHERWISE | (ROUNDED_OTHERWISE_UNFUSED if backend == "reference" else {})
    assert set(results["mismatch"]) == {*rounded, COUNTS_THE_OVERHANG}
    for name, bound in rounded.items():
        tensortap("test", root / name, "--backend", backend, "--max-error", bound)
    tensortap("test", write(answered_by_peer(root / COUNTS_THE_OVERHANG)), "--backend", backend)
    for name, message in results["refused"].items():
        assert names_its_cause(message, models[name]), message
    flex = {name for name in models if "flexattention" in name and "expanded" not in name}
    assert set(results["refused"]) == flex
