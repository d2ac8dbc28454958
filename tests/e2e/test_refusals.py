"""Bad input gets one clear message, the right exit status, and no partial output."""

import random

import numpy as np
import pytest

from tests.cases.kit import Case, f32, i64
from tests.e2e.program import CNN, full_disk_after, release, tensortap

NO_QNN = {"TENSORTAP_QNN_PATH": None, "QNN_SDK_ROOT": None, "LD_LIBRARY_PATH": None}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (CNN.read_bytes()[:2000], "cut short"),
        (b"<html>not found</html>", "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0", "git lfs pull"),
    ],
    ids=["missing", "empty", "truncated", "text", "lfs"],
)
def test_bad_model_files(content, words, tmp_path):
    path = tmp_path / "bad.onnx"
    if content is not None:
        path.write_bytes(content)
    tensortap.refuses("run", path, "-o", tmp_path / "out", "--json", saying=[path, words])
    assert not (tmp_path / "out").exists()


def test_damaged_models_never_crash(tmp_path):
    original = CNN.read_bytes()
    structure = [*range(700), *range(len(original) - 120, len(original))]
    chance = random.Random(0)
    for _ in range(150):
        damaged = bytearray(original)
        damaged[chance.choice(structure)] = chance.randrange(256)
        (tmp_path / "m.onnx").write_bytes(damaged)
        tensortap("run", tmp_path / "m.onnx", status=(0, 2))


def test_every_unknown_op_is_listed(write):
    folder = write(
        Case("(float[2] x) => (y) { a = Frobnicate(x) b = Relu(a) y = my.ops.Twirl(b) }")
    )
    words = ["Frobnicate (node 'Frobnicate_a')", "my.ops.Twirl", "export"]
    tensortap.refuses("run", folder / "model.onnx", saying=words)


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ("y = Add(x, missing)", ["Add_y", "'missing'"]),
        ("a = Relu(y) y = Relu(a)", ["cycle"]),
        ("y = Relu(x) y = Neg(x)", ["'y' is defined twice"]),
        ("y = Add(x)", ["Add_y", "at least 2"]),
        ("y = Relu <slope = 2> (x)", ["Relu_y", "'slope'"]),
        ("y = Softmax <axis = 4> (x)", ["Softmax_y", "axis 4"]),
        ("y = Reshape(x, three)", ["Reshape_y", "cannot reshape 2 to 3"]),
        ("y = Add(x, three)", ["Add_y", "float32", "int64"]),
    ],
)
def test_invalid_graphs(nodes, words, write):
    folder = write(Case(f"(float[2] x) => (y) {{ {nodes} }}", three=i64([3])))
    tensortap.refuses("run", folder / "model.onnx", saying=words)


@pytest.mark.parametrize(
    ("name", "array", "words"),
    [
        ("picture", np.zeros((1, 3, 16, 16), "f4"), ["'picture'", "'image'"]),
        ("image", np.zeros((1, 3, 16, 16), "i8"), ["'image'", "int64", "float32"]),
        ("image", np.zeros((1, 16, 16, 3), "f4"), ["'image'", "1x16x16x3", "1x3x16x16"]),
    ],
)
def test_wrong_inputs(name, array, words, tmp_path):
    np.save(tmp_path / "x.npy", array)
    outputs = ["-o", tmp_path / "a/b", "--dump-intermediate-outputs", "--dump-dir", tmp_path / "d"]
    tensortap.refuses("run", CNN, "-i", f"{name}={tmp_path}/x.npy", *outputs, saying=words)
    assert [path.name for path in tmp_path.iterdir()] == ["x.npy"]


@pytest.mark.parametrize(
    ("words", "saying"),
    [
        (["run", CNN, "--thraeds", 2], ["--thraeds", "--threads"]),
        (["run", CNN, "--threads", "two"], ["--threads", "'two'"]),
        (["run", CNN, "--threads"], ["--threads", "needs a value"]),
        (["run", CNN, "--profile"], ["'run'", "--profile"]),
        (["run", CNN, "--backend", "gpu"], ["'gpu'", "cpu, qnn or reference"]),
        (["run", CNN, "--backend", "qnn", "--soc", "SM9999"], ["SM9999", "SM8650"]),
        (["run", CNN, "--soc", "SM9999"], ["SM9999", "SM8650"]),
        (["run", CNN, "--backend", "qnn", "--precision", "fp32"], ["qnn", "float16"]),
        (["run", CNN, "--isa", "sve"], ["'sve'", "scalar"]),
        (["run", CNN, "--shape", "1x3y"], ["'1x3y'", "1x3x224x224"]),
        (["bench", CNN, "--data-set", 4], ["data set 4"]),
        (["run"], ["MODEL"]),
        (["rnu", CNN], ["'rnu'", "'run'"]),
        ([], ["--help"]),
    ],
)
def test_bad_usage(words, saying):
    tensortap.refuses(*words, saying=saying)


def test_missing_qnn_libraries(tmp_path):
    words = ["run", CNN, "--backend", "qnn", "-o", tmp_path / "out"]
    saying = ["libQnnHtp.so", "pip install onnxruntime-qnn", "TENSORTAP_QNN_PATH"]
    tensortap.refuses(*words, saying=saying, status=3, env=NO_QNN)
    tensortap.refuses(*words, "--qnn-path", tmp_path, saying=[tmp_path, *saying], status=3)
    assert not (tmp_path / "out").exists()
    assert "pip install" in tensortap.json("doctor", env=NO_QNN)["qnn"]["reason"]


def test_a_late_failure_leaves_nothing_from_earlier_samples(write, tmp_path):
    case = Case("(int64[1] i) => (float[1] y) { y = Gather(table, i) }", table=f32([1, 2]))
    folder = write(case.call({"i": 0}, 1).call({"i": 5}, 0))
    outputs = ["-o", tmp_path / "out", "--dump-intermediate-outputs", "--dump-dir", tmp_path / "d"]
    tensortap.refuses("run", folder, *outputs, saying=["test_data_set_1", "Gather_y", "index 5"])
    assert list(tmp_path.iterdir()) == [folder]


def test_a_write_that_fails_is_an_error_and_not_a_short_file(tmp_path):
    words = ["run", CNN, "--dump-intermediate-outputs", "--dump-dir", tmp_path / "d"]
    release.refuses(*words, saying=["cannot write", ".raw"], preexec_fn=full_disk_after(5000))
    assert not list(tmp_path.iterdir())
