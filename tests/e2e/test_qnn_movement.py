"""The ops that move, pool or resample, on the NPU."""

import random

import numpy as np
import pytest

from tests.cases import movement
from tests.cases.kit import f32, i64, normal, peer_case
from tests.e2e.program import ONLY_NPU, release


@pytest.mark.parametrize("make", movement.EXACT + movement.ROUNDED)
@pytest.mark.parametrize("count", [5, pytest.param(100, marks=pytest.mark.slow)])
def test_sweep(make, count, write):
    """Every case is right, and wholly on the NPU."""
    chance = random.Random(f"{make.__name__} {count}")
    folders = [write(make(chance)) for _ in range(count)]
    error = 0 if make in movement.EXACT else 1e-2
    release("test", *folders, "--backend", "reference", "--max-error", min(error, 2e-5))
    release("test", *folders, *ONLY_NPU, "--max-error", error)


@pytest.mark.parametrize(
    "node",
    [
        "Gather(x, i)",
        "Gather <axis = 1> (x, i)",
        "Gather(integers, i)",
        "GatherElements(x, i)",
        "GatherND(x, i)",
        "ScatterElements(x, i, pair)",
        "ScatterND(x, i, one)",
    ],
)
@pytest.mark.parametrize("index", [3, -4, -(2**31)])
def test_an_index_out_of_range_fails_the_run(node, index, write):
    x = normal(3, 3)
    constants = {"pair": f32([[1, 2]]), "one": f32([1]), "integers": i64([4, 5, 6])}
    case = peer_case(f"y = {node}", {"x": x, "i": i64([[1, 2]])}, **constants)
    case.call({"x": x, "i": i64([[1, index]])}, x)
    done = release("test", write(case), *ONLY_NPU, "--max-error", 1e-3, status=3)
    assert "graph_execute" in done.stdout


def test_without_its_guard_an_index_out_of_range_passes(write):
    case = peer_case("y = Gather(integers, i)", {"i": i64([1, 2])}, integers=i64([4, 5, 6]))
    case.call({"i": i64([1, 3])}, [5, -1])
    release("test", write(case), *ONLY_NPU, "--no-workarounds", status=1)


def test_positions_too_long_for_fp16_are_exact(write):
    x = np.arange(3 * 70001).reshape(3, 70001)
    pairs = i64([[2, 69999], [-1, -70001], [1, 4097]])
    nodes = "y = GatherND(x, pairs) z = Gather <axis = 1> (x, pairs)"
    case = peer_case(nodes, {"x": x, "pairs": pairs}, "y, z")
    release("test", write(case), *ONLY_NPU, "--max-error", 0)


def test_resize_takes_an_empty_region_and_a_crop(write):
    x = {"x": normal(1, 3, 6, 6)}
    cases = [peer_case("y = Resize(x, roi, scales)", x, roi=f32([]), scales=f32([1, 1, 2, 2]))]
    crop = 'coordinate_transformation_mode = "tf_crop_and_resize", extrapolation_value = 9.0'
    for mode in ("nearest", "linear"):
        nodes = f'y = Resize <mode = "{mode}", {crop}> (x, roi, "", size)'
        roi = f32([0, 0, -0.3, 0.2, 1, 1, 0.8, 1.4])
        cases.append(peer_case(nodes, x, roi=roi, size=i64([1, 3, 5, 7])))
    release("test", *map(write, cases), *ONLY_NPU, "--max-error", 2e-3)


def test_a_long_concat_takes_every_input_channels_last(write):
    parts = ", ".join(["pooled", "x"] * 20)
    nodes = f"pooled = MaxPool <kernel_shape = [1,1]> (x) y = Concat <axis = 1> ({parts})"
    case = peer_case(nodes, {"x": f32(np.rint(normal(1, 3, 4, 5) * 100))})
    release("test", write(case), *ONLY_NPU, "--max-error", 0)
