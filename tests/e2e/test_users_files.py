"""No command reads outside a model's folder, replaces an input, or leaves a file that lies."""

import re
import signal
import subprocess
import time

import numpy as np
import onnx
import pytest

from tests.cases.kit import Case, normal, ramp
from tests.e2e.program import files_in, release, tensortap

X = ramp(2, 3)
DUMP = ["--dump-intermediate-outputs", "--dump-dir"]


@pytest.fixture
def negate(write):
    return write(Case("(float[N,3] x) => (y) { y = Neg(x) }")) / "model.onnx"


@pytest.fixture
def split_model(tmp_path):
    (tmp_path / "model").mkdir()
    path = tmp_path / "model/model.onnx"
    model = Case("(float[8] x) => (y) { y = Add(x, w) }", w=normal(8)).model
    onnx.save(model, path, save_as_external_data=True, location="data", size_threshold=0)
    return path


def test_a_link_cannot_lead_data_out_of_the_folder(split_model, tmp_path):
    data = split_model.with_name("data")
    data.symlink_to(data.rename(tmp_path / "model_secret"))
    tensortap.refuses("run", split_model, saying=["'data'", "link", "outside"])


def test_a_hubs_cache_of_links_is_read(split_model, tmp_path):
    (tmp_path / "snapshot").mkdir()
    for name in ("model.onnx", "data"):
        (tmp_path / "snapshot" / name).symlink_to(split_model.with_name(name))
    tensortap("run", tmp_path / "snapshot/model.onnx")


def test_awkward_names_stay_in_the_folder_and_off_the_terminal(write, tmp_path):
    names = ["../up", "/root", "a/b", "a_b", "n" * 400, "n" * 401, "\x1b[2J\x9b\t=1", ".."]
    case = Case("(float[2] x) => () {}")
    for name in names:
        case.model.graph.node.add(op_type="Neg", input=["x"], output=[name])
        case.model.graph.output.add(name=name)
    model = write(case) / "model.onnx"
    out = tmp_path / "deep/out"
    for command in (["run", "-o", out], ["run", "--json"], ["inspect"], ["bench", "--profile"]):
        done = tensortap(*command, model)
        assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", done.stdout + done.stderr)
    assert len(files_in(tmp_path / "deep")) == len(list(out.glob("*.npy"))) == len(names)


def test_outputs_never_replace_an_input(negate, tmp_path):
    (tmp_path / "out").mkdir()
    np.save(tmp_path / "out/y.npy", X)
    (tmp_path / "alias.npy").symlink_to(tmp_path / "out/y.npy")
    before = files_in(tmp_path)
    for given in ("out/y.npy", "alias.npy"):
        words = ["run", negate, "-i", tmp_path / given, "-o", tmp_path / "out"]
        tensortap.refuses(*words, saying=["replace", given])
    words = ["compile", negate, "-i", tmp_path / "alias.npy", "-o", tmp_path / "out/y.npy"]
    tensortap.refuses(*words, saying=["replace"])
    assert files_in(tmp_path) == before


def test_a_dump_never_replaces_the_tensor_that_it_was_fed(negate, tmp_path):
    tensortap("run", negate, *DUMP, tmp_path / "dump")
    before = files_in(tmp_path)
    (fed,) = (tmp_path / "dump").glob("*_y.raw")
    tensortap.refuses("run", negate, "-i", fed, *DUMP, tmp_path / "dump", saying=[fed.name])
    assert files_in(tmp_path) == before


def test_results_as_qnn_net_run_writes_them(write, tmp_path):
    case = Case('(int32[2] x) => ("7/y") { "7/y" = Neg(x) }')
    folder = write(case.call({"x": [1, 2]}, 0).call({"x": [3, 4]}, 0))
    form = ["--output-format", "qnn-net-run"]
    tensortap("run", folder, *form, "-o", tmp_path / "out")
    assert files_in(tmp_path / "out") == {
        "Result_0/_7_y.raw": np.float32([-1, -2]).tobytes(),
        "Result_1/_7_y.raw": np.float32([-3, -4]).tobytes(),
    }
    tensortap("run", folder, *form, "--native", "-o", tmp_path / "native")
    assert files_in(tmp_path / "native")["Result_1/_7_y_native.raw"] == np.int32([-3, -4]).tobytes()


@pytest.mark.parametrize(("form", "kind"), [("npy", "sample"), ("qnn-net-run", "Result")])
def test_older_results_do_not_outlive_a_shorter_run(form, kind, negate, tmp_path):
    np.save(tmp_path / "x.npy", X)
    words = ["--input-list", tmp_path / "list", "--output-format", form, "-o", tmp_path / "out"]
    for count in (3, 2):
        (tmp_path / "list").write_text("x.npy\n" * count)
        tensortap("run", negate, *words)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [f"{kind}_0", f"{kind}_1"]


def test_one_samples_results_and_several_samples_replace_each_other(negate, tmp_path):
    np.save(tmp_path / "x.npy", X)
    out = tmp_path / "out"
    out.mkdir()
    (out / "mine.npy").touch()
    for count, names in [(1, ["y.npy"]), (2, ["sample_0/y.npy", "sample_1/y.npy"])] * 2:
        (tmp_path / "list").write_text("x.npy\n" * count)
        tensortap("run", negate, "--input-list", tmp_path / "list", "-o", out)
        assert sorted(files_in(out)) == ["mine.npy", *names]


def test_native_and_float_results_replace_each_other(negate, tmp_path):
    out = tmp_path / "out"
    for flags, name in [(["--native"], "y_native.raw"), ([], "y.raw")] * 2:
        tensortap("run", negate, "--output-format", "qnn-net-run", *flags, "-o", out)
        assert list(files_in(out)) == [f"Result_0/{name}"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_the_older_files_as_they_were(ending, negate, tmp_path):
    np.save(tmp_path / "x.npy", X)
    (tmp_path / "list").write_text("x.npy\n" * 200_000)
    out = tmp_path / "out"
    places = ["-o", out, *DUMP, out]
    release("run", negate, *places)
    before = files_in(out)
    command = [release.path, "run", negate, "--input-list", tmp_path / "list", *places]
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, preexec_fn=restore) as process:
        while process.poll() is None and len(list(out.glob(".*/*"))) < 10:
            time.sleep(0.001)
        process.send_signal(ending)
    assert process.returncode == -ending
    assert {name: data for name, data in files_in(out).items() if name[0] != "."} == before
    release("run", negate, *places)
    assert files_in(out) == before
