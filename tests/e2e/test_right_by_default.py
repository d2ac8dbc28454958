"""With no flags but the target, every answer is right."""

import pytest

from tests.cases.once_wrong import ONCE_WRONG, RANGES, SHAPES_ON_NPU, VALUES_ON_NPU
from tests.e2e.program import NPU, ONLY_NPU, release, tensortap

BOUND = ("--max-error", 2e-2)


@pytest.mark.parametrize("name", ONCE_WRONG)
def test_both_backends(name, write):
    case = write(ONCE_WRONG[name]())
    tensortap("test", case, "--rtol", 1e-3, "--atol", 1e-4)
    tensortap("test", case, *NPU, *BOUND)


@pytest.mark.parametrize("name", SHAPES_ON_NPU | VALUES_ON_NPU | RANGES)
def test_what_the_graph_shows_needs_no_check(name, write):
    target = NPU if name in RANGES else ONLY_NPU
    release("test", write(ONCE_WRONG[name]()), *target, *BOUND, "--no-check")
