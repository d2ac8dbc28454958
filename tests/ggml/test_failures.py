"""Whatever goes wrong, llama.cpp gets a status and its user a line. `run` fails on an abort."""

import subprocess

import pytest

from tests.ggml.host import RELEASE, complete, run, sanitized


def our_lines(done):
    return [line for line in done.stderr.splitlines() if "tensortap: " in line]


def load(env):
    """Lists the devices."""
    return run("test-backend-ops", "-b", "none", env=env)


def test_both_devices_are_listed():
    listed = run("llama-completion", "--list-devices").stdout
    assert "TAP-CPU: tensortap on the CPU" in listed
    assert "TAP-HTP: tensortap on Qualcomm's NPU" in listed


def test_without_the_libraries_there_is_only_the_cpu(tiny, tmp_path):
    env = {**sanitized(), "TENSORTAP_QNN_PATH": tmp_path}
    done = load(env)
    (line,) = our_lines(done)
    assert "TAP-CPU" in done.stdout and "TAP-HTP" not in done.stdout
    assert "there is no TAP-HTP" in line and "pip install onnxruntime-qnn" in line
    complete(tiny["F16"], "TAP-HTP", "a", 1, env=env, fails=True)
    complete(tiny["F16"], "TAP-CPU", "a", 1, env=env)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("TENSORTAP_QNN_PATH", "libQnnHtp.so", "cannot load Qualcomm's QNN libraries"),
        ("TENSORTAP_SOC", "SM1234", "SM1234"),
        ("TENSORTAP_HTP_PERFORMANCE_MODE", "ludicrous", "ludicrous"),
        ("TENSORTAP_OVERRIDES", "libQnnHtp.so", "libQnnHtp.so"),
        ("TENSORTAP_DUMP", "libQnnHtp.so", "libQnnHtp.so"),
    ],
)
def test_a_bad_setting(name, value, words, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "libQnnHtp.so").write_text("cut short")
    env = {**sanitized(), name: tmp_path / value if value.endswith(".so") else value}
    lines = our_lines(complete(tiny["F16"], "TAP-HTP", "a", 1, env=env, fails=True))
    assert lines and all("TAP-HTP" in line and words in line for line in lines)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ('const char *ggml_version(void) { return "0.9.11"; }', "but this program has 0.9.11"),
        ('const char *ggml_op_name(int op) { return "ACC"; }', "is ACC in this program's ggml"),
        ("unsigned long ggml_tensor_overhead(void) { return 999; }", "tensors of another size"),
    ],
)
def test_another_ggml_is_refused(source, words, tmp_path):
    """A preloaded function makes the host look like another version."""
    library = tmp_path / "other.so"
    compiler = ["gcc", "-shared", "-fPIC", "-x", "c", "-", "-o", library]
    subprocess.run(compiler, input=source, text=True, check=True)
    done = load({**RELEASE, "LD_PRELOAD": library})
    (line,) = our_lines(done)
    assert words in line and "make ggml LLAMA_CPP=" in line
    assert "TAP-CPU" not in done.stdout
