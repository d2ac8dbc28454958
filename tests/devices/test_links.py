"""Every command on a device. Those behind real daemons need root, and are left to test-full."""

import json
import os
import signal
import subprocess
import sys
import time

import onnx
import pytest

from tests.cases.kit import normal, peer_case
from tests.devices.links import Adb, Pipes, Ssh, processes_under, script
from tests.devices.thin import SM8650
from tests.e2e.program import (
    CNN,
    NPU,
    RAW_NPU,
    ROOT,
    SPECTROMETER,
    Program,
    execute,
    files_in,
    release,
    tensortap,
)

REAL = [pytest.param(kind, marks=pytest.mark.slow) for kind in (Ssh, Adb)]
ARM_WORKER = ROOT / "build/aarch64/bin/tensortap-worker"
QEMU = ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu")


def wait_for(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def opened(kind, folder):
    link = kind(folder)
    try:
        yield link
        wait_for(lambda: not processes_under(link.store))
    finally:
        link.close()


@pytest.fixture(params=[Pipes, *REAL])
def link(request, tmp_path):
    """Every test also checks that no process is left on the far side."""
    yield from opened(request.param, tmp_path)


@pytest.fixture
def pipes(tmp_path):
    yield from opened(Pipes, tmp_path)


def on(link, *words, program=release, env=None, **options):
    return program(*words, "--device", link.device, env=env or link.env, **options)


def report_of(link, *words, **options):
    return json.loads(on(link, *words, "--json", **options).stdout)


def dump_of(run, folder):
    run("--dump-intermediate-outputs", "--dump-dir", folder, "-o", folder / "outputs")
    return files_in(folder)


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def test_every_command_on_the_npu(link, tmp_path):
    first = on(link, "test", SPECTROMETER, *NPU, "--max-error", 1e-2)
    assert "sending libQnnHtp.so: 0 of 101 MB" in first.stderr
    kept = stamps(link.store)
    assert "sending" not in on(link, "test", SPECTROMETER, *NPU, "--max-error", 1e-2).stderr
    assert stamps(link.store) == kept

    words = ("run", CNN, *NPU, "--threads", 1)
    far = dump_of(lambda *flags: on(link, *words, *flags), tmp_path / "far")
    assert far == dump_of(lambda *flags: release(*words, *flags), tmp_path / "near")
    assert report_of(link, "inspect", CNN, *NPU) == release.json("inspect", CNN, *NPU)

    bench = report_of(link, "bench", CNN, *NPU, "--profile", "--runs", 2)
    assert "Conv_mixed" in [row["node"] for row in bench["profile"] if row["ms"] > 0]
    assert 0 < bench["npu_ms"] < bench["mean_ms"]
    assert 0 < bench["base_rss_mb"] < bench["peak_rss_mb"]

    doctor = report_of(link, "doctor")
    assert (doctor["platform"], doctor["cpu"]) == ("linux x86_64", release.json("doctor")["cpu"])
    assert doctor["qnn"]["path"].startswith(str(link.store))

    report = report_of(link, "debug", SPECTROMETER, *RAW_NPU, status=1)
    local = release.json("debug", SPECTROMETER, *RAW_NPU, status=1)
    assert report["culprits"] and report["culprits"] == local["culprits"]
    assert report["fix"]["verified"]
    assert (report["on_emulator"], local["on_emulator"]) == ("same", None)
    assert f"--device {link.device}" in report["arguments"]


@pytest.fixture
def overflowing(write):
    return write(peer_case("a = Exp(x) b = Transpose(a) y = Log(b)", {"x": 14 + normal(4, 8)}))


def test_the_cpu_of_an_arm_board(link, overflowing, tmp_path):
    env = link.launch_with({}, *QEMU) | {"TENSORTAP_DEVICE_WORKER": str(ARM_WORKER)}
    on(link, "test", SPECTROMETER, "--max-error", 1e-4, env=env)
    bench = report_of(link, "bench", CNN, "--profile", "--runs", 2, env=env)
    assert bench["isa"] == "i8mm" and bench["profile"]

    words = ("run", CNN, "--threads", 1)
    far = dump_of(lambda *flags: on(link, *words, *flags, env=env), tmp_path / "far")
    arm = (*QEMU, ARM_WORKER.with_name("tensortap"))
    assert far == dump_of(lambda *flags: execute(*arm, *words, *flags), tmp_path / "near")

    report = report_of(link, "debug", overflowing, "--precision", "fp16", env=env, status=1)
    assert report["culprits"] and report["fix"]["verified"]
    assert report["target"]["isa"] == "i8mm"
    assert not list(link.store.glob("qnn-*"))


@pytest.mark.parametrize("moment", ["transfer", "finalize", "execute"])
@pytest.mark.parametrize("command", ["run", "debug"])
def test_a_cut_link_is_no_nodes_fault(link, command, moment, thin):
    env = link.env
    if moment != "transfer":
        hanging = thin.env(fail=f"{moment} 0 0 1")
        env = link.launch_with(hanging) | {"TENSORTAP_QNN_PATH": str(thin.folder)}
    words = [release.path, command, CNN, *NPU, "--device", link.device]
    pipe = subprocess.PIPE
    with subprocess.Popen(words, env=os.environ | env, stdout=pipe, stderr=pipe, text=True) as host:
        if moment == "transfer":
            next(line for line in host.stderr if "sending libQnnHtp.so" in line)
        else:
            wait_for(lambda: thin.lines("fail"))
        host.send_signal(signal.SIGSTOP)
        link.cut()
        host.send_signal(signal.SIGCONT)
        printed, said = host.communicate(timeout=20)
    assert (host.returncode, printed) == (3, "")
    assert f"the link to {link.device} was lost" in said and "node" not in said


@pytest.mark.slow
def test_a_silent_link_is_no_hang_of_the_models(pipes, thin):
    env = pipes.launch_with(thin.env(fail="execute 0 0 1")) | {
        "TENSORTAP_QNN_PATH": str(thin.folder)
    }
    words = [release.path, "debug", CNN, *NPU, "--device", pipes.device, "--time-limit", "5"]
    with subprocess.Popen(words, env=os.environ | env, stderr=subprocess.PIPE, text=True) as host:
        wait_for(lambda: thin.lines("fail"))
        for relay in pipes.relays():
            os.kill(relay, signal.SIGSTOP)
        assert host.wait(60) == 3
        pipes.cut()
        assert "has stopped answering" in host.stderr.read()


def test_a_killed_host_leaves_no_process(link, thin):
    env = link.launch_with(thin.env(fail="execute 0 0 1")) | {
        "TENSORTAP_QNN_PATH": str(thin.folder)
    }
    words = [release.path, "run", CNN, *NPU, "--device", link.device]
    with subprocess.Popen(words, env=os.environ | env) as host:
        wait_for(lambda: thin.lines("fail"))
        workers = processes_under(link.store)
        host.kill()
    assert len(workers) == 2


def test_a_worker_that_the_device_kills_is_no_culprit(pipes, thin):
    env = pipes.launch_with(thin.env(fail="execute 0 0 1")) | {
        "TENSORTAP_QNN_PATH": str(thin.folder)
    }
    words = [release.path, "debug", CNN, *NPU, "--device", pipes.device]
    with subprocess.Popen(words, env=os.environ | env, stderr=subprocess.PIPE, text=True) as host:
        wait_for(lambda: thin.lines("fail"))
        workers = processes_under(pipes.store)
        (child,) = [pid for pid in workers if parent_of(pid) in workers]
        os.kill(child, signal.SIGKILL)
        assert "runs out of memory" in host.stderr.read()
    assert host.returncode == 3


def parent_of(pid):
    with open(f"/proc/{pid}/stat") as facts:
        return int(facts.read().rpartition(")")[2].split()[1])


def test_a_fault_of_the_devices_alone_is_called_that(pipes, thin, write):
    case = write(peer_case("a = Abs(x) b = Tanh(a) y = Neg(b)", {"x": normal(4, 16)}))
    env = pipes.launch_with(thin.env(chip="43 8 73", swap="Tanh Sigmoid"))
    env |= {"TENSORTAP_DEVICE_QNN_PATH": str(thin.folder)}
    report = report_of(pipes, "debug", case, *RAW_NPU, env=env, status=1, program=tensortap)
    assert [culprit["node"] for culprit in report["culprits"]] == ["Tanh_b"]
    assert (report["fix"]["verified"], report["on_emulator"]) == (True, "right")
    assert report["target"]["soc"] == "SM8550"


def test_a_restart_on_the_far_side_is_survived_and_told(pipes, thin):
    env = pipes.launch_with(thin.env(chip=SM8650, fail="execute 1007 0 1"))
    done = on(pipes, "run", CNN, *NPU, "--qnn-path", thin.folder, env=env)
    assert "a run was repeated" in done.stderr


def test_names_stay_text_and_weights_travel(link, write, tmp_path):
    folder = write(peer_case("y = MatMul(x, w)", {"x": normal(2, 64)}, w=normal(64, 64)))
    nasty = "$(touch pwned) `touch pwned`; ' \" é"
    model = onnx.load(folder / "model.onnx")
    onnx.save(model, folder / "model.onnx", save_as_external_data=True, location=nasty)
    on(link, "test", folder.rename(tmp_path / nasty), "--max-error", 1e-5, program=tensortap)
    assert not [*tmp_path.rglob("pwned"), *link.home.rglob("pwned")]


def test_a_kept_file_that_is_damaged_is_sent_again(pipes):
    right = on(pipes, "run", CNN).stdout
    (kept,) = (pipes.store / "models").iterdir()
    whole = kept.read_bytes()
    kept.write_bytes(whole[:-400] + bytes(200) + whole[-200:])
    assert on(pipes, "run", CNN).stdout == right
    assert kept.read_bytes() == whole


def test_old_files_are_cleared_away(pipes):
    on(pipes, "run", CNN)
    (kept,) = (pipes.store / "models").iterdir()
    os.utime(kept, (0, 0))
    on(pipes, "run", SPECTROMETER)
    assert not kept.exists()


def test_a_filtered_dump_and_a_compiled_file(pipes, tmp_path):
    release("compile", CNN, "--dump-intermediate-outputs", "-o", tmp_path / "compiled.onnx")
    for model, flags in ((CNN, NPU), (tmp_path / "compiled.onnx", ())):
        words = ("run", model, *flags, "--threads", 1, "--dump-filter", "*[dk]*")
        far = dump_of(
            lambda *more, w=words: on(pipes, *w, *more, program=tensortap), tmp_path / "far"
        )
        assert far == dump_of(lambda *more, w=words: release(*w, *more), tmp_path / "near")


@pytest.mark.parametrize(
    "device",
    ["ssh:-oProxyCommand=touch pwned", "ssh:a;b", "ssh:$(id)", "adb:-H", "ssh:", "ssh", "usb", ""],
)
def test_a_name_cannot_become_an_option(device, pipes):
    script(pipes.client, "touch started")
    tensortap.refuses("run", CNN, f"--device={device}", env=pipes.env, saying=[])
    assert not os.path.exists("started")


def test_a_missing_client_or_link_is_named(pipes):
    alone = {"PATH": str(pipes.bin)}
    release.refuses("doctor", "--device", "adb", env=alone, status=3, saying=["apt install adb"])
    saying = ["no link to ssh:other", "status 255"]
    release.refuses("run", CNN, "--device", "ssh:other", env=pipes.env, status=3, saying=saying)


def as_arm(pipes):
    script(pipes.bin / "uname", "[[ $1 == -m ]] && echo aarch64 || echo Linux")
    return pipes.launch_with({}, *QEMU)


def test_the_worker_follows_the_processor(pipes, tmp_path):
    env = as_arm(pipes)
    assert report_of(pipes, "doctor", env=env)["platform"] == "linux aarch64"
    installed = Program("release")
    installed.path = tmp_path / "installed/bin/tensortap"
    installed.path.parent.mkdir(parents=True)
    installed.path.hardlink_to(release.path)
    done = on(pipes, "run", CNN, env=env, program=installed, status=3)
    assert "make aarch64" in done.stderr
    installed.path.with_name("tensortap-worker-aarch64").symlink_to(ARM_WORKER)
    on(pipes, "run", CNN, env=env, program=installed)


def test_missing_libraries_come_with_their_command(pipes):
    env = as_arm(pipes)
    command = "--platform manylinux_2_34_aarch64"
    assert command in on(pipes, "run", CNN, *NPU, env=env, status=3).stderr
    assert command in report_of(pipes, "doctor", env=env)["qnn"]["reason"]
    assert not list(pipes.store.glob("qnn-*"))


@pytest.mark.parametrize(("soc", "archs"), [("QCS6490", ["68"]), ("Mystery", ["68", "73"])])
def test_a_board_gets_the_libraries_of_its_soc(soc, archs, pipes, tmp_path):
    """The files are empty but for the backend's, for which any Arm program can stand."""
    env = as_arm(pipes)
    script(pipes.bin / "cat", f'[[ $1 == /sys/* ]] && echo {soc} || exec -a cat /bin/cat "$@"')
    wheel = tmp_path / "wheel"
    wheel.mkdir()
    (wheel / "libQnnHtp.so").symlink_to(ARM_WORKER)
    common = {"libQnnHtp.so", "libQnnSystem.so", "libQnnHtpPrepare.so"}

    def pairs(versions):
        return {f"libQnnHtpV{v}{kind}.so" for v in versions for kind in ("Stub", "Skel")}

    for name in (common | pairs(["68", "73"]) | {"libQnnGpu.so"}) - {"libQnnHtp.so"}:
        (wheel / name).write_text(name)
    report = report_of(pipes, "doctor", env=env | {"TENSORTAP_DEVICE_QNN_PATH": str(wheel)})
    assert report["device"]["soc"] == soc
    assert {path.name for path in pipes.store.glob("qnn-*/lib/*")} == common | pairs(archs)


PYTHON = """
import os, signal, sys
import numpy as np, pytest, tensortap

model, case, device = sys.argv[1:]
near = tensortap.Session(model, taps="*e*")
far = tensortap.Session(model, taps="*e*", device=device)
(port,) = far.get_inputs()
feed = {port.name: np.linspace(-1, 1, np.prod(port.shape), dtype="f4").reshape(port.shape)}
right = near.run(None, feed)
np.testing.assert_equal(far.run(None, feed), right)
np.testing.assert_equal(far.taps, near.taps)
assert far.taps and far.placements() == near.placements()
with pytest.raises(tensortap.InvalidError, match="is missing"):
    far.run(None, {})

if os.fork() == 0:
    np.testing.assert_equal(far.run(None, feed), right)
    del far
    os._exit(0)
assert os.wait()[1] == 0
np.testing.assert_equal(far.run(None, feed), right)

print("cut", flush=True)
input()
with pytest.raises(tensortap.DeviceError, match="link"):
    far.run(None, feed)
np.testing.assert_equal(far.run(None, feed), right)

assert tensortap.debug(case, device=device, precision="fp16").fix.verified
layers = tensortap.profile(model, device=device, backend="qnn", runs=1, trace="trace.json").layers
assert "Conv" in [layer.op for layer in layers if layer.ms > 0] and os.path.getsize("trace.json")
"""


def test_python(pipes, overflowing):
    words = [sys.executable, "-c", PYTHON, CNN, overflowing, pipes.device]
    env = os.environ | pipes.env | {"PYTHONPATH": str(ROOT / "build/python")}
    pipe = subprocess.PIPE
    with subprocess.Popen(words, env=env, stdin=pipe, stdout=pipe, text=True) as python:
        assert python.stdout.readline() == "cut\n"
        pipes.cut()
        python.communicate("\n")
    assert python.returncode == 0
