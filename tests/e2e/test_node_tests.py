"""ONNX's own node tests: no wrong answer, no crash, and few refusals, each of which says why."""

import re

import pytest

from tests.cases.node_tests import nodes_in, write_node_tests
from tests.e2e.program import tensortap

LEAST_SHARE_PASSED = 0.95


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    root = tmp_path_factory.mktemp("node_tests")
    return root, *write_node_tests(root)


def names_its_cause(message, model):
    ops = "|".join({node.op_type for node in nodes_in(model)})
    return re.search(rf"\b({ops})\b|element type \w+|attribute '\w+'", message)


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_node_tests(backend, suite, capsys):
    root, models, left_out = suite
    # A crash or a sanitizer's finding has another exit status.
    report = tensortap.json("test", *models, "--backend", backend, cwd=root, status=(0, 1, 2))
    results = {"passed": {}, "refused": {}, "mismatch": {}}
    for case in report["cases"]:
        results[case["result"]][case["name"]] = case["message"]
    counts = ", ".join(f"{len(cases)} {result}" for result, cases in results.items())
    with capsys.disabled():
        print(f"\nnode tests on {backend}: {counts}, of {len(models)}; {left_out} out of scope")

    assert len(report["cases"]) == len(models) > left_out
    assert results["mismatch"] == {}
    for name, message in results["refused"].items():
        assert names_its_cause(message, models[name]), message
    assert len(results["passed"]) >= LEAST_SHARE_PASSED * len(models), results["refused"]
