"""A device's failure is survived, or reported as the device's. It is never a node's."""

import json

import pytest

from tests.devices.thin import SM8650
from tests.e2e.program import CNN, NPU, files_in, release, tensortap

ALWAYS = 10**6
NO_DOMAIN = "Failed to find available PD for contextId 2"
BUILDING = ["context_create", "validate", "add_node", "finalize"]
DUMP = ["--dump-intermediate-outputs", "--dump-dir"]


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    path = tmp_path_factory.mktemp("compiled") / "cnn.onnx"
    release("compile", CNN, "-o", path)
    return path


def outputs(done):
    return json.loads(done.stdout)["outputs"]


def assert_the_devices(done):
    assert done.stdout == ""
    assert "the device failed" in done.stderr
    assert "node '" not in done.stderr and "on the CPU" not in done.stderr


@pytest.mark.parametrize(
    "failure",
    [
        *(f"{call} 1007 0 1" for call in [*BUILDING, "execute"]),
        "validate 1007 5 1",
        "context_create 1002 0 1",
        f"finalize 1002 0 1 {NO_DOMAIN}",
        "finalize 1002 0 1",  # with nothing to tell it from an op that has no kernel
        "finalize 6022 0 1",
    ],
)
def test_a_passing_failure_is_survived(failure, thin):
    words = ("run", CNN, *NPU, "--json")
    done = tensortap(*words, env=thin.env(fail=failure))
    assert thin.lines("fail")
    assert outputs(done) == outputs(release(*words))
    assert "a run was repeated because the device failed" in done.stderr
    assert "on the CPU" not in done.stderr


@pytest.mark.parametrize(
    "failure",
    [
        *(f"{call} 1007 0 {ALWAYS}" for call in [*BUILDING, "execute"]),
        f"finalize 1002 0 {ALWAYS}",
        f"finalize 1002 0 {ALWAYS} {NO_DOMAIN}",
        f"execute 1100 0 {ALWAYS} fastrpc memory map for fd: 17 failed",
        "device_create 14001 0 1",
    ],
)
@pytest.mark.parametrize("command", ["run", "debug"])
def test_a_lasting_failure_is_the_devices(command, failure, thin):
    assert_the_devices(release(command, CNN, *NPU, env=thin.env(fail=failure), status=3))


@pytest.mark.parametrize("code", [1003, 1006, 1008, 1009, 1010, 1011, 14002])
def test_a_failure_for_good_is_not_retried(code, thin):
    assert_the_devices(
        release("run", CNN, *NPU, env=thin.env(fail=f"finalize {code} 0 9"), status=3)
    )
    assert len(thin.lines("fail")) == 1


def test_a_restart_during_debugging_names_no_culprit(thin):
    report = release.json("debug", CNN, *NPU, env=thin.env(fail="execute 1007 0 1"))
    assert len(thin.lines("fail")) == 2  # in the build with taps, and in the one without
    assert (report["verdict"], report["culprits"], report["fallback_count"]) == ("healthy", [], 0)


@pytest.mark.parametrize("call", BUILDING)
def test_compiling_stores_no_fallback_for_a_restart(call, thin, tmp_path):
    env = thin.env(fail=f"{call} 1007 0 1")
    assert_the_devices(release("compile", CNN, "-o", tmp_path / "out.onnx", env=env, status=3))
    assert not (tmp_path / "out.onnx").exists()


@pytest.mark.parametrize("failure", ["execute 1007 2 1", "load 1007 0 1", "load 1002 0 1"])
def test_a_compiled_file_is_loaded_again_and_votes_again(failure, compiled, thin):
    words = ("bench", compiled, "--runs", 4, "--htp-performance-mode", "burst")
    done = tensortap(*words, env=thin.env(fail=failure, chip=SM8650, shares="1"))
    assert "repeated" in done.stderr
    assert len(thin.lines("vote")) == 2
    assert len(thin.lines("free")) == len(thin.lines("load"))


def test_no_room_for_a_compiled_file_is_called_that(compiled, thin):
    done = release("run", compiled, env=thin.env(fail=f"load 1002 0 {ALWAYS}"), status=3)
    assert_the_devices(done)
    assert "no room" in done.stderr and "kernel" not in done.stderr


def test_a_repeated_run_taps_each_tensor_once(thin, tmp_path):
    fix = {
        "format": "tensortap-overrides",
        "version": 1,
        "overrides": [{"kind": "cpu", "node": "Conv_mixed"}],
    }
    (tmp_path / "fix.json").write_text(json.dumps(fix))
    words = ("run", CNN, *NPU, "--no-check", "--overrides", tmp_path / "fix.json", *DUMP)
    release(*words, tmp_path / "plain")
    release(*words, tmp_path / "repeated", env=thin.env(fail="execute 1007 1 1"))
    assert thin.lines("fail")
    plain, repeated = files_in(tmp_path / "plain"), files_in(tmp_path / "repeated")
    del plain["dump.json"], repeated["dump.json"]
    assert repeated == plain


def test_a_refused_vote_is_reported_and_the_run_goes_on(thin):
    words = ("run", CNN, "--htp-performance-mode", "burst")
    done = tensortap(*words, env=thin.env(fail="set_power 13002 0 1"))
    assert "the device refused the performance mode" in done.stderr
    assert "13002, unsupported power config" in done.stderr
    assert "on the CPU" not in done.stderr
    done = release(*words, env=thin.env(fail="set_polling 13002 0 1"))
    assert (thin.lines("fail"), thin.lines("vote")) == (["set_polling"], ["0xa0"])
    assert "refused" not in done.stderr


@pytest.mark.parametrize(
    ("mode", "corner"),
    [
        ("sustained_high_performance", "0xa0"),
        ("high_performance", "0x80"),
        ("balanced", "0x70"),
        ("low_balanced", "0x60"),
        ("high_power_saver", "0x50"),
        ("power_saver", "0x40"),
        ("low_power_saver", "0x30"),
        ("extreme_power_saver", "0x10"),
    ],
)
def test_each_mode_votes_for_its_corner(mode, corner, thin):
    release("inspect", CNN, "--htp-performance-mode", mode, env=thin.env())
    assert thin.lines("vote") == [corner]
