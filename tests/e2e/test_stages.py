"""Shapes that follow the data: stages, keys and bodies."""

import numpy as np
import pytest

from tests.cases.kit import Case, f32, i64, normal, peer_case
from tests.e2e.program import tensortap

BACKENDS = ["reference", "cpu", "qnn"]


def predicted_length():
    """Equal input shapes give unequal output shapes. 2049 is past what FP16 can count."""
    case = Case(
        """(float[1,2] x) => (float[N] y) {
            durations = MatMul(x, w)
            whole = Ceil(durations)
            total = ReduceSum <keepdims = 0> (whole)
            steps = Range(zero, total, one)
            gain = ReduceMean <keepdims = 0> (x)
            y = Div(steps, gain)
        }""",
        w=f32(np.eye(2)),
        zero=f32(0),
        one=f32(1),
    )
    for x in ([1, 2], [2048, 0.5], [1.5, 0.5]):
        case.ask_peer(x=f32([x]))
    return case


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_computed_length_is_exact_on_every_backend(backend, write):
    tensortap("test", write(predicted_length()), "--backend", backend, "--max-error", 5e-3)


def test_a_computed_length_cuts_a_stage_with_a_cache_of_its_own(write):
    folder = write(predicted_length())
    assert tensortap.json("inspect", folder)["stages"] == 2
    report = tensortap.json("run", folder)
    assert (report["plans_built"], report["plan_hits"]) == (3, 3)
    placements = tensortap.placements(folder, "--backend", "qnn")
    assert (placements["MatMul_durations"], placements["Div_y"]) == ("cpu", "qnn")


def test_only_the_branch_taken_is_planned(write):
    case = Case(
        """(bool c, float[N] x) => (y) {
            doubled = Add(x, x)
            y = If(c) <then_branch = a () => (r) { r = Reshape(doubled, square) },
                       else_branch = b () => (r) { r = Identity(x) }>
        }""",
        square=i64([2, 2]),
    )
    case.call({"c": False, "x": [1, 2, 3]}, f32([1, 2, 3]))
    folder = write(case.call({"c": True, "x": [1, 2, 3, 4]}, f32([[2, 4], [6, 8]])))
    tensortap("test", folder)
    placements = tensortap.placements(folder)
    assert placements["If_y/then/Reshape_r"] == "folded"
    assert placements["If_y/else/Identity_r"] == "cpu"


@pytest.mark.parametrize("backend", BACKENDS)
def test_no_trips_stack_nothing_of_the_size_that_the_body_gives(backend, write):
    case = Case(
        """(int64 trips, float[T,N] rows, float[N] x) => (looped, picked, found, scanned) {
            looped, picked, found = Loop(trips, "") <body = step (int64 i, bool c)
                => (bool more, float[M] twice, row, where) {
                twice = Concat <axis = 0> (x, x)
                row = Gather(rows, i)
                where = NonZero(x)
                more = Identity(c)
            }>
            scanned = Scan(rows) <num_scan_inputs = 1, scan_output_axes = [1],
                body = each (float[N] item) => (sign) { sign = Greater(item, x) }>
        }"""
    )
    for trips, size in ((0, 3), (2, 3), (0, 5)):
        rows, x = np.zeros((trips, size), "f4"), np.ones(size, "f4")
        found = np.tile(np.arange(size), (trips, 1, 1))
        outputs = np.ones((trips, 2 * size), "f4"), rows, found, rows.T > 0
        case.call({"trips": trips, "rows": rows, "x": x}, *outputs)
    tensortap("test", write(case), "--backend", backend)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_loop_carries_growing_shapes_and_stacks_its_trips(backend, write):
    case = Case(
        """(int64 trips, float[1] x) => (float[N] grown, float[T] sums) {
            go = Constant <value = bool {1}> ()
            grown, sums = Loop(trips, go, x) <body = step (int64 i, bool c, float[M] list)
                => (bool more, float[K] longer, float sum) {
                longer = Concat <axis = 0> (list, x)
                sum = ReduceSum <keepdims = 0> (longer)
                more = Less(sum, limit)
            }>
        }""",
        limit=f32(10),
    )
    for trips, x in ((3, 1), (100, 2), (1, 5)):
        case.ask_peer(trips=i64(trips), x=f32([x]))
    tensortap("test", write(case.call({"trips": 0, "x": 7}, [7], [])), "--backend", backend)


@pytest.mark.parametrize("backend", BACKENDS)
def test_scan_follows_its_axes_and_directions(backend, write):
    nodes = """
        last, y = Scan <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
                        scan_output_axes = [-1], scan_output_directions = [1],
            body = step (float[2,4] sum, float[2,4] item) => (float[2,4] next, float[2,4] shown) {
                next = Add(sum, item)
                shown = Mul(next, start)
            }> (start, x)
    """
    case = peer_case(nodes, {"start": normal(2, 4), "x": normal(2, 3, 4)}, "last, y")
    tensortap("test", write(case), "--backend", backend, "--max-error", 5e-3)


def test_non_zero_ends_a_stage(write):
    case = Case("""(float[4] x) => (float[1,N] y) {
        found = NonZero(x)
        y = Gather(x, found)
    }""")
    for x in ([1, 0, 2, 0], [0, 0, 0, 0], [1, 2, 3, 4], [0, 5, 0, 6]):
        case.ask_peer(x=f32(x))
    folder = write(case)
    tensortap("test", folder)
    assert tensortap.json("run", folder)["plan_hits"] == 1
