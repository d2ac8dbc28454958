"""One session, given a run of lengths, equals a fresh session for each, bit for bit."""

import itertools
import shutil

import numpy as np
import onnx
import pytest

from tests.cases.kit import MICROSOFT, Case, f32, i64, normal
from tests.e2e.program import release
from zoo.catalogue import case as zoo_case

SETTINGS = [
    pytest.param(
        [
            "--precision",
            precision,
            "--threads",
            threads,
            *(["--weights", weights] if weights else []),
        ],
        id=f"{precision}-{threads}-{weights or 'float'}",
    )
    for precision, threads, weights in itertools.product(
        ["fp32", "fp16"], [1, 4], [None, "int8", "int4"]
    )
]


def check_against_fresh_sessions(folder, flags, scratch):
    """Returns the report of the one session."""
    report = release.json("run", folder, *flags, "-o", scratch / "kept")
    for index in range(len(report["samples"])):
        alone = scratch / f"alone_{index}"
        alone.mkdir()
        (alone / "test_data_set_0").symlink_to(folder / f"test_data_set_{index}")
        release("run", folder / "model.onnx", "-i", alone, *flags, "-o", alone / "out")
        fresh = sorted((alone / "out").iterdir())
        assert len(fresh) == len(report["outputs"])
        for file in fresh:
            assert file.read_bytes() == (scratch / f"kept/sample_{index}" / file.name).read_bytes()
    return report


def lengths(report, axis):
    return [sample["outputs"][0]["shape"][axis] for sample in report["samples"]]


@pytest.mark.slow
@pytest.mark.parametrize("flags", SETTINGS)
def test_paraformer_decoder(flags, tmp_path):
    report = check_against_fresh_sessions(zoo_case("paraformer-decoder-random"), flags, tmp_path)
    assert lengths(report, 1) == [3, 13, 13, 2, 5]
    assert len(report["outputs"]) == 18
    assert (report["plans_built"], report["plan_hits"]) == (4, 1)


@pytest.mark.slow
@pytest.mark.parametrize("flags", SETTINGS)
def test_whole_paraformer(flags, tmp_path):
    report = check_against_fresh_sessions(zoo_case("paraformer-random"), flags, tmp_path)
    assert lengths(report, 1) == [10, 15, 10, 2]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["paraformer-decoder-random", "paraformer-random"])
def test_a_length_that_no_longer_fits_is_noticed_at_the_same_shapes(name, tmp_path):
    """In the zoo's data each new length comes with a new shape, which would hide a stale plan."""
    for index in range(2):
        shutil.copytree(zoo_case(name) / "test_data_set_1", tmp_path / f"test_data_set_{index}")
    for path in tmp_path.glob("test_data_set_1/input_*.pb"):
        tensor = onnx.load_tensor(path)
        if tensor.name.endswith("_lengths"):
            shorter = onnx.numpy_helper.to_array(tensor) - 1
            onnx.save_tensor(onnx.numpy_helper.from_array(shorter, tensor.name), path)
    words = ["run", zoo_case(name) / "model.onnx", "-i", tmp_path]
    release.refuses(*words, saying=["test_data_set_1", "do not broadcast"])


LIMITS = [(0, limit, 1) for limit in (3, 13, 13, 2, 5)]

# The inputs' type, the Range's type, and each call's start, limit and delta.
RANGES = {
    "int": ("int64", 7, LIMITS),
    "float": ("float", 1, LIMITS),
    "int_cast_to_float": ("int64", 1, LIMITS),
    "half_cast_to_float": ("float16", 1, LIMITS),
    "start": ("float", 1, [(start, 13, 1) for start in (10.5, 0.25, 0.25, 11, 8)]),
    "delta": ("float", 1, [(0, 13, delta) for delta in (4.5, 1, 1, 6.5, 2.75)]),
}


@pytest.mark.parametrize("flags", SETTINGS)
@pytest.mark.parametrize("name", RANGES)
def test_ranges(name, flags, write, tmp_path):
    given, counted, calls = RANGES[name]
    text = f"""({given} start, {given} limit, {given} delta) => (y) {{
        a = Cast <to = {counted}> (start)
        b = Cast <to = {counted}> (limit)
        c = Cast <to = {counted}> (delta)
        y = Range(a, b, c)
    }}"""
    case = Case(text)
    for start, limit, delta in calls:
        expected = np.arange(start, limit, delta)
        case.call(
            {"start": start, "limit": limit, "delta": delta},
            f32(expected) if counted == 1 else expected,
        )
    folder = write(case)
    report = check_against_fresh_sessions(folder, flags, tmp_path)
    assert lengths(report, 0) == [3, 13, 13, 2, 5]
    assert (report["plans_built"], report["plan_hits"]) == (4, 1)
    release("test", folder, *flags, "--max-error", 0)


def test_deciding_values_past_the_bound_are_planned_for_again(write):
    case = Case(
        """(int64[N] votes) => (y) {
        total = ReduceSum <keepdims = 0> (votes)
        y = Range(zero, total, one)
    }""",
        zero=np.int64(0),
        one=np.int64(1),
    )
    for count, last in [(9000, 1), (9000, 1), (9000, 4), (8, 2), (8, 2)]:
        case.call({"votes": [0] * (count - 1) + [last]}, np.arange(last))
    folder = write(case)
    release("test", folder)
    assert release.json("run", folder)["plan_hits"] == 1


DECODER = """
    (float[1,T,16] x, int64[1,L] mask, float[1,1,P,8] past_k, float[1,1,P,8] past_v)
        => (y, keys, values, total) {
        count = ReduceSum <keepdims = 0> (mask, axes)
        wide_last = Sub(count, one)
        last = Cast <to = 6> (wide_last)
        length = Shape <start = 1> (mask)
        total = Cast <to = 6> (length)
        packed = MatMul(x, w)
        mixed, keys, values = com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 1>
            (packed, "", "", past_k, past_v, last, total)
        y = Add(mixed, x)
    }
"""


@pytest.mark.parametrize("flags", [[], ["--precision", "fp16"], ["--no-fusion"]], ids=str)
@pytest.mark.parametrize("capacity", [None, 700])
def test_a_decoder_resizes_its_plan(capacity, flags, write, tmp_path):
    case = Case(DECODER, 21, domains=MICROSOFT, w=normal(16, 32), axes=i64([1]), one=i64(1))
    # The longer caches need more workspace, and a prompt comes in between.
    for tokens, past in [(1, 5), (1, 6), (1, 7), (1, 600), (4, 9), (4, 13), (1, 3), (1, 600)]:
        inputs = {
            "x": normal(1, tokens, 16, seed=past),
            "mask": np.ones((1, past + tokens), np.int64),
            "past_k": normal(1, 1, capacity or past, 8),
            "past_v": normal(1, 1, capacity or past, 8, seed=1),
        }
        case.call(inputs, *[f32(0)] * 4)
    report = check_against_fresh_sessions(write(case), flags, tmp_path)
    assert (report["plans_built"], report["plan_hits"]) == (3, 5)
