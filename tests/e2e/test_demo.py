import re
import subprocess

from examples import make_spectrometer
from examples.make_small_cnn import build
from tests.e2e.program import ROOT, tensortap


def run_demo(folder, **variables):
    settings = [f"{name}={value}" for name, value in variables.items()]
    command = ["env", *settings, ROOT / "examples/demo.sh", folder]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_the_whole_demo(tmp_path):
    output = run_demo(tmp_path)
    assert "Left out" not in output
    assert "qnn for SM8650, in float16" in output
    assert "/encoder/layer." in output
    assert re.findall(r"^Verdict +(\w+)", output, re.MULTILINE) == ["healthy", "faulty"]
    assert "'normalise' (Div)" in output
    assert re.findall(r"(\d) passed", output) == ["1", "0", "1"]
    assert (tmp_path / "report/report.html").exists()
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
    assert "Left out: finding and fixing" in output
    assert re.findall(r"^Verdict +(\w+)", output, re.MULTILINE) == ["healthy"]


def test_the_bundled_example_is_what_its_script_writes():
    assert (ROOT / "examples/small_cnn.onnx").read_bytes() == build().SerializeToString()


def test_the_bundled_case_is_what_its_script_writes(tmp_path):
    bundled = ROOT / "examples/spectrometer"
    make_spectrometer.write(tmp_path)
    for name in ("model.onnx", "test_data_set_0/input_0.pb"):
        assert (bundled / name).read_bytes() == (tmp_path / name).read_bytes()
    assert "2 passed" in tensortap("test", bundled, tmp_path).stdout
