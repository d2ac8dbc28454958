import subprocess

from examples.make_small_cnn import build
from tests.e2e.program import ROOT


def run_demo(folder, **variables):
    settings = [f"{name}={value}" for name, value in variables.items()]
    command = ["env", *settings, ROOT / "examples/demo.sh", folder]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_the_whole_demo(tmp_path):
    output = run_demo(tmp_path)
    assert "Left out" not in output
    assert "Accumulated error of qnn (SM8650, float16)" in output
    assert "/encoder/layer.5/attention/self/Softmax_output_0" in output
    assert "Verdict: healthy" in output
    assert all((tmp_path / backend / "manifest_000000.tsv").exists() for backend in ("cpu", "qnn"))


def test_with_no_model_and_no_library_it_says_what_it_left_out(tmp_path):
    output = run_demo(
        tmp_path,
        HF_HUB_OFFLINE=1,
        HF_HOME=tmp_path,
        HF_HUB_CACHE=tmp_path,
        TENSORTAP_QNN_PATH=tmp_path,
    )
    assert "Left out: MiniLM" in output
    assert "Left out: the HTP emulator" in output
    assert "Verdict: healthy" in output


def test_the_bundled_example_is_what_its_script_writes():
    assert (ROOT / "examples/small_cnn.onnx").read_bytes() == build().SerializeToString()
