"""What must hold for any graph and any sequence of calls."""

import random

import numpy as np
import pytest

from tests.cases.random_graph import RandomGraph
from tests.e2e.program import tensortap


def outputs_of(folder, name, *flags):
    report = tensortap.json("run", folder, "-o", folder / name, *flags)
    paths = sorted((folder / name).rglob("*.npy"))
    assert len(paths) >= 8
    return [np.load(path) for path in paths], report


@pytest.mark.parametrize("seed", range(60))
def test_the_cpu_equals_the_reference_and_a_cached_plan_equals_a_new_one(seed, write):
    folder = write(RandomGraph(random.Random(seed)).case())
    reference, _ = outputs_of(folder, "reference", "--backend", "reference", "--force-resize")
    tuned, _ = outputs_of(folder, "tuned")
    for got, expected in zip(tuned, reference, strict=True):
        bound = 2e-5 * max(abs(expected).max(), 1)
        np.testing.assert_allclose(got, expected, rtol=0, atol=bound, strict=True)

    flags = [[], ["--precision", "fp16"], ["--weights", "int4", "--threads", 3]][seed % 3]
    cached, counted = outputs_of(folder, "cached", *flags)
    fresh, replanned = outputs_of(folder, "fresh", "--force-resize", *flags)
    assert [(x.shape, x.tobytes()) for x in cached] == [(x.shape, x.tobytes()) for x in fresh]
    assert replanned["plan_hits"] == 0
    assert counted["plans_built"] + counted["plan_hits"] == replanned["plans_built"]
