"""The debugger's worker process, and its use of memory and temporary files."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

from tests.cases.kit import Case, i64, normal, peer_case
from tests.e2e.program import FP16, Program, full_disk_after, release, tensortap

IN_PROCESS = {"TENSORTAP_WORKER": ""}
MEGABYTE = 1 << 20


@pytest.fixture(autouse=True)
def temporary_folder(tmp_path, monkeypatch):
    """Every test here also checks that no temporary file is left."""
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.delenv("TENSORTAP_WORKER", raising=False)
    yield folder
    assert not list(folder.iterdir())


@pytest.fixture
def small(write):
    nodes = "a = Tanh(x) b = Exp(a) c = Sqrt(b) y = Neg(c)"
    case = peer_case(nodes, {"x": normal(2, 8)})
    return write(case.ask_peer(x=normal(2, 8, seed=1)))


def fragile(program=tensortap, **directions):
    """The environment for the worker that fragile_worker.c describes."""
    variables = {f"FRAGILE_{name.upper()}": value for name, value in directions.items()}
    return {"TENSORTAP_WORKER": str(program.path.with_name("fragile_worker")), **variables}


def chain(length, shape):
    """Nodes that do not fuse, each of which writes a tensor of this shape."""
    nodes = " ".join(
        f"t{i + 1} = Transpose(t{i})" if i % 2 else f"t{i + 1} = Abs(t{i})" for i in range(length)
    )
    return Case(f"(float{list(shape)} t0) => (t{length}) {{{nodes}}}")


def findings(report):
    return {key: report[key] for key in ("verdict", "culprits", "layers", "outputs")}


def assert_crash(report, node, saying):
    (culprit,) = report["culprits"]
    assert (report["verdict"], culprit["node"], culprit["kind"]) == ("faulty", node, "crash")
    assert saying in culprit["evidence"]
    assert report["fix"]["verified"]


@pytest.mark.parametrize(
    ("node", "how", "saying"),
    [("Exp_b", "abort", "signal 6 (Aborted)"), ("Neg_y", "exit", "status 7")],
)
def test_a_crash_is_traced_to_its_node(node, how, saying, small):
    report = tensortap.json("debug", small, *FP16, env=fragile(node=node, how=how), status=1)
    assert_crash(report, node, saying)


def test_a_target_that_always_breaks_down_is_inconclusive(small):
    report = tensortap.json("debug", small, *FP16, env=fragile(node="none"), status=1)
    assert (report["verdict"], report["culprits"]) == ("inconclusive", [])
    assert "whichever nodes it runs" in report["reason"]


def test_a_hang_is_traced_to_its_node(small):
    env = fragile(release, node="Sqrt_c", how="hang")
    report = release.json("debug", small, *FP16, "--time-limit", 0.75, env=env, status=1)
    assert_crash(report, "Sqrt_c", "time limit of 0.75 s")


def test_a_real_crash_of_the_vendors_library(write):
    window = "group = 4, strides = [1, 2], pads = [0, 3, 0, 0], output_padding = [0, 1]"
    nodes = f"a = Abs(x) b = ConvTranspose <{window}> (a, w) y = Neg(b)"
    case = write(peer_case(nodes, {"x": normal(2, 12, 8, 7)}, w=normal(12, 9, 4, 4)))
    report = release.json("debug", case, "--backend", "qnn", "--no-workarounds", status=1)
    assert_crash(report, "ConvTranspose_b", "signal")


def test_a_sanitizers_finding_is_shown(small):
    done = tensortap("debug", small, *FP16, env=fragile(node="Tanh_a", how="overrun"), status=1)
    assert "heap-buffer-overflow" in done.stderr


def test_the_workers_chatter_stays_off_standard_output(small):
    assert "chatter, as" not in tensortap("debug", small, *FP16, env=fragile()).stdout


def is_running(process_id):
    try:
        return "zombie" not in Path(f"/proc/{process_id}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_a_hung_worker_ends_with_a_killed_debugger(small):
    env = os.environ | fragile(release, node="Exp_b", how="hang")
    words = [release.path, "debug", small]
    with subprocess.Popen(words, env=env, stderr=subprocess.PIPE, text=True) as debugger:
        worker = next(int(line.split()[-1]) for line in debugger.stderr if "hanging as" in line)
        assert is_running(worker)
        debugger.send_signal(signal.SIGKILL)
    deadline = time.monotonic() + 10
    while is_running(worker) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not is_running(worker)


@pytest.mark.parametrize(
    ("program", "target"),
    [(tensortap, FP16), (tensortap, ("--weights", "int4")), (release, ("--backend", "qnn"))],
)
def test_a_worker_changes_nothing_in_the_report(program, target, write):
    nodes = "a = Conv(x, w) b = Relu(a) c = CumSum(b, axis) n = NonZero(b) y = Sqrt(c)"
    inputs = {"x": normal(1, 32, 4, 4)}
    case = peer_case(nodes, inputs, "y, n", w=normal(4, 32, 1, 1), axis=i64(1))
    words = ("debug", write(case.ask_peer(x=normal(1, 32, 4, 4, seed=1))), *target)
    apart = program.json(*words, status=(0, 1))
    within = program.json(*words, env=IN_PROCESS, status=(0, 1))
    assert (apart.pop("ran_in_process"), within.pop("ran_in_process")) == (False, True)
    assert apart["layers"]
    assert apart == within


def test_a_build_serves_every_sample(small):
    done = tensortap("debug", small, *FP16, "--json")
    assert '"target_builds": 2' in done.stdout  # with taps, and without
    assert "Sanitizer" not in done.stderr


@pytest.mark.parametrize("place", ["bin", "libexec", None])
def test_the_worker_is_looked_for_near_the_program(place, small, tmp_path):
    installed = Program("release")
    installed.path = tmp_path / "bin/tensortap"
    installed.path.parent.mkdir()
    shutil.copy(release.path, installed.path)
    if place:
        (tmp_path / place).mkdir(exist_ok=True)
        shutil.copy(release.path.with_name("tensortap-worker"), tmp_path / place)
    report = installed.json("debug", small.name, cwd=small.parent)
    assert (report["verdict"], report["ran_in_process"]) == ("healthy", place is None)


@pytest.mark.parametrize(
    ("env", "saying"),
    [
        (fragile(version="0.0.9"), "is of tensortap 0.0.9"),
        ({"TENSORTAP_WORKER": "/no/such worker"}, "cannot start '/no/such worker'"),
        ({"TENSORTAP_WORKER": shutil.which("false")}, "no handshake and exited with status 1"),
    ],
)
def test_an_unusable_worker_is_refused(env, saying, small):
    done = tensortap("debug", small, env=env, status=2)
    assert saying in done.stderr
    assert done.stdout == ""


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return {"TENSORTAP_WORKER": str(path)}


def test_a_worker_needs_only_a_byte_stream(write, tmp_path):
    """It runs in another folder, between pipes, and the model's weights are in a second file."""
    folder = write(peer_case("y = MatMul(x, w)", {"x": normal(2, 64)}, w=normal(64, 64)))
    model = onnx.load(folder / "model.onnx")
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location="weights")
    worker = release.path.with_name("tensortap-worker")
    env = script(tmp_path / "far", f'cd / && cat | "{worker}" "$@" | cat')
    report = tensortap.json("debug", folder.name, *FP16, cwd=folder.parent, env=env)
    assert (report["verdict"], report["ran_in_process"]) == ("healthy", False)


@pytest.mark.parametrize("passed", [60, 300])
def test_a_lost_connection_is_no_crash(passed, small, tmp_path):
    worker = release.path.with_name("tensortap-worker")
    cut = f"dd bs=1 count={passed} status=none; kill 0"
    inner = tmp_path / "link"
    script(inner, f'"{worker}" "$@" | {{ {cut}; }}')
    env = script(tmp_path / "far", f'exec setsid "{inner}" "$@"')
    done = tensortap("debug", small, *FP16, env=env, status=2)
    assert "connection" in done.stderr and "was lost" in done.stderr
    assert done.stdout == ""


def test_the_worker_links_only_the_core():
    needed = subprocess.check_output(["ldd", release.path.with_name("tensortap-worker")], text=True)
    names = {Path(line.split()[0]).name.split(".")[0] for line in needed.splitlines()}
    assert {name for name in names if name.startswith("lib")} <= {"libc", "libm"}


def test_the_worker_is_not_for_users():
    done = subprocess.run([release.path.with_name("tensortap-worker")], capture_output=True)
    assert (done.returncode, done.stdout) == (1, b"")
    assert b"tensortap debug" in done.stderr


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        (("--backend", "qnn", "--qnn-path", "/no/such/folder"), 3),
        (("--backend", "qnn", "--no-fallback"), 3),
        (("--backend", "qnn", "--soc", "SM1"), 2),
    ],
)
def test_a_failure_is_the_same_as_in_process(flags, status, write):
    case = write(peer_case("y = Sqrt(x)", {"x": np.ones((2,) * 7, np.float64)}))
    apart = release("debug", case, *flags, status=status)
    assert apart.stderr == release("debug", case, *flags, env=IN_PROCESS, status=status).stderr


def looping_case():
    """Tensors of a quarter of a megabyte, before, inside and after a Loop."""
    nodes = """
        a = Tanh(x)
        b = Exp(a)
        c = Loop(trips, , b) <body = body (int64 i, bool go, float[256, 256] v) => (on, w) {
            on = Identity(go)
            r = Sqrt(v)
            s = Transpose(r)
            w = Add(r, s)
        }>
        d = Log(c)
        y = Mul(d, a)
    """
    return peer_case(nodes, {"x": normal(256, 256)}, trips=i64(3))


@pytest.mark.parametrize("env", [{}, IN_PROCESS])
def test_passes_give_the_figures_of_one_pass(env, write):
    words = ("debug", write(looping_case()), *FP16)
    whole = release.json(*words)
    shared = tensortap.json(*words, "--max-memory", 1, env=env)
    assert shared["target_builds"] >= whole["target_builds"] + 3
    assert len(whole["layers"]) >= 8
    assert findings(shared) == findings(whole)


def test_a_limit_that_is_not_reached_costs_no_build(small):
    assert tensortap.json("debug", small, *FP16, "--max-memory", 1)["target_builds"] == 2


def test_a_full_disk_is_a_failure_and_no_verdict(write):
    model = write(chain(8, (256, 256))) / "model.onnx"
    done = tensortap(
        "debug", model, preexec_fn=full_disk_after(MEGABYTE), restore_signals=False, status=2
    )
    assert "set TMPDIR to a folder with room" in done.stderr


# A child's peak starts from its parent's size, so a small process stands between it and pytest.
MEASURE = """
import os, resource, sys
most_bytes, *words = sys.argv[1:]
resource.setrlimit(resource.RLIMIT_FSIZE, (int(most_bytes),) * 2)
resource.setrlimit(resource.RLIMIT_NOFILE, (24, 24))
_, status, usage = os.wait4(os.posix_spawn(words[0], words, os.environ), 0)
print(status, usage.ru_maxrss * 1024)
"""


def peak_bytes(*words, largest_file):
    """Of the debugger or any worker. The limits on files bound what they keep on disk."""
    command = [sys.executable, "-S", "-c", MEASURE, largest_file, release.path, "debug", *words]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    status, peak = done.stdout.split()[-2:]
    assert status == "0", done.stdout + done.stderr
    return int(peak)


def test_memory_and_disk_do_not_grow_with_the_samples(write, tmp_path):
    model = write(chain(6, (256, 256))) / "model.onnx"
    for index in range(40):
        np.save(tmp_path / f"{index}.npy", normal(256, 256, seed=index))
    peaks = {}
    for count in (2, 40):
        listing = tmp_path / f"{count}.txt"
        listing.write_text("".join(f"{index}.npy\n" for index in range(count)))
        peaks[count] = peak_bytes(model, "--input-list", listing, largest_file=4 * MEGABYTE)
    # Keeping even one tensor of each sample would add 9.5 MB.
    assert peaks[40] < peaks[2] + 3 * MEGABYTE


def test_large_traces_lie_in_files(write):
    def limit_anonymous_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (16 * MEGABYTE, 16 * MEGABYTE))

    # 40 MB of taps, and as much again for the reference.
    model = write(chain(160, (256, 256))) / "model.onnx"
    words = ("debug", model, "--max-memory", 8, "--threads", 1)
    report = release.json(*words, preexec_fn=limit_anonymous_memory)
    assert (report["verdict"], len(report["layers"])) == ("healthy", 160)
