"""Shared buffers, spill-fill groups, and the NPU's own search path."""

import pytest

from tests.cases.kit import Case, normal
from tests.devices.thin import SM8650
from tests.e2e.program import CNN, NPU, release, tensortap


@pytest.fixture
def growing(write):
    case = Case("(float[n, 8] x) => (y, z) {a = Tanh(x) y = Add(a, x) z = Abs(a)}")
    for rows in (2, 300, 2, 5000, 300):
        case.ask_peer(x=normal(rows, 8))
    return write(case)


def test_every_input_and_output_is_shared(growing, thin):
    words = ("run", growing, *NPU, "--no-check")
    report = tensortap.json(*words, env=thin.env(chip=SM8650, shares="1"))
    assert thin.lines("execute") == ["3 of 3 shared"] * 5
    assert len(thin.lines("register")) == len(thin.lines("deregister"))
    assert report["samples"] == release.json(*words)["samples"]


def test_memory_is_registered_once_for_many_runs(thin):
    release("bench", CNN, *NPU, "--runs", 20, env=thin.env(chip=SM8650, shares="1"))
    assert len(thin.lines("execute")) > 20
    assert len(thin.lines("register")) == int(thin.lines("execute")[0].split()[0])


def test_a_library_that_refuses_shared_memory_copies(growing, thin):
    words = ("run", growing, *NPU, "--no-check")
    report = tensortap.json(*words, env=thin.env(chip=SM8650))
    assert set(thin.lines("execute")) == {"0 of 3 shared"}
    assert report["samples"] == release.json(*words)["samples"]


@pytest.fixture(scope="module")
def spilling(tmp_path_factory):
    """A file with two contexts, of which the second needs scratch outside VTCM."""
    folder = tmp_path_factory.mktemp("spilling")
    nodes = "a = Abs(x) t = Transpose <perm = [0, 2, 1]> (a) b = Tanh(t) y = Add(a, b)"
    case = Case(f"(float[1, n, n] x) => (y) {{{nodes}}}")
    case.ask_peer(x=normal(1, 8, 8)).ask_peer(x=normal(1, 1024, 1024)).write(folder / "case")
    shapes = ("--shape", "1x8x8", "--shape", "1x1024x1024")
    release("compile", folder / "case", *shapes, "--vtcm-mb", 1, "-o", folder / "compiled.onnx")
    (folder / "compiled.onnx").replace(folder / "case/model.onnx")
    return folder / "case"


def test_contexts_share_one_spill_fill_buffer(spilling, thin):
    tensortap("test", spilling, "--max-error", 2e-3, env=thin.env(chip=SM8650, shares="1"))
    (first, none, size), (second, owner, same) = map(str.split, thin.lines("load"))
    assert (none, owner, same) == ("(nil)", first, size)
    assert int(size) >= 1 << 20
    assert thin.lines("free") == [second, first]


def test_a_library_that_refuses_groups_loads_without(spilling, thin):
    release("test", spilling, "--max-error", 2e-3, env=thin.env(chip=SM8650))
    assert [line.split()[2] for line in thin.lines("load")] == ["0", "0"]


@pytest.mark.parametrize("variable", ["ADSP_LIBRARY_PATH", "DSP_LIBRARY_PATH"])
@pytest.mark.parametrize("place", ["thin", "hexagon-v75/unsigned"])
@pytest.mark.parametrize("old", [None, "/vendor/dsp;/odm"])
def test_the_npu_is_told_where_its_library_is(variable, place, old, thin, tmp_path):
    (tmp_path / place).mkdir(parents=True, exist_ok=True)
    (tmp_path / place / "libQnnHtpV75Skel.so").touch()
    release("doctor", env=thin.env() | {variable: old})
    assert thin.lines("skels") == [str(tmp_path / place) + (f";{old}" if old else "")]
