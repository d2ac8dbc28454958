"""Each small graph with a known answer, on every backend."""

import pytest

from tests.cases.graphs import CASES
from tests.e2e.program import tensortap


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("name", CASES)
def test_graph_case(name, backend, write):
    assert tensortap.json("test", write(CASES[name]()), "--backend", backend)["passed"] == 1


@pytest.mark.parametrize("name", CASES)
def test_graph_case_on_the_npu(name, write):
    tensortap("test", write(CASES[name]()), "--backend", "qnn", "--max-error", 2e-2)
