"""`eval`, on models whose disagreement is known."""

import numpy as np
import pytest

from tests.cases.kit import Case, f32, normal
from tests.e2e.program import NPU, release, tensortap
from tests.quantizer.models import snr_db

BIAS = f32([0, 0, 0, 0, 0, 0, 0, -10])
SCORES = {"ant": [8, 1, 2, 3, 4, 5, 6, 7], "bee 2": [0, 1, 2, 3, 4, 5, 6, 7]}
SCORES |= {"cat": [0, 1, 2, 3, 4, 5, 6, 15], "dog": [0, 1, 90, 3, 4, 5, 6, 7]}


@pytest.fixture
def words(write, tmp_path):
    text = "(float[1,8] x) => (y) { y = Add(x, bias) }"
    (folder := tmp_path / "animals").mkdir()
    for name, scores in SCORES.items():
        np.save(folder / name, f32([scores]))
    models = [write(Case(text, bias=bias)) / "model.onnx" for bias in (BIAS, 0 * BIAS)]
    return ["eval", models[0], "--against", models[1], "-i", folder]


@pytest.mark.parametrize("target", [(), NPU], ids=str)
def test_figures(target, words):
    (output,) = tensortap.json(*words, *target)["outputs"]
    figures = {f"{name}.npy": snr_db(f32(x) + BIAS, f32(x)) for name, x in SCORES.items()}
    assert output["snr_db"] == pytest.approx(np.mean(list(figures.values())))
    assert [each["name"] for each in output["worst"]] == sorted(figures, key=figures.get)
    assert (output["top1_agreement"], output["top5_agreement"]) == (0.5, 0.75)
    assert output["accuracy"] is None


@pytest.mark.parametrize(
    "text",
    [
        "0\n7\n6\n2",
        "0.0\n7.0\n6.0\n2.0\n",
        "\ufeff0 \r\n7\r\n6\r\n2\r\n\r\n",
        "val/dog.npy 2\nbee 2.npy\t7\ncat.npy 6\nant.npy 0\nelk.npy 1\n",
        '"file","class"\n"dog.npy",2\n"bee 2.npy",7\n"cat.npy","6"\nant.npy;0\n',
    ],
)
def test_labels(text, words, tmp_path):
    (tmp_path / "labels").write_bytes(text.encode())
    (output,) = tensortap.json(*words, "--labels", tmp_path / "labels")["outputs"]
    assert (output["accuracy"], output["original_accuracy"]) == (0.75, 0.75)


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("0\n1\n", ["2 class numbers for 4 samples"]),
        ("0\ncat\n1\n2\n", ["line 2", "'cat'"]),
        ("8\n1\n1\n1\n", ["'ant.npy' the class 8", "from 0"]),
        ("dog.npy 1\n", ["no line for 'ant.npy'"]),
        ("dog.npy 1\n2\n", ["line 2", "only some"]),
        ("a/dog.npy 1\nb/dog.npy 2\n", ["line 2", "twice"]),
    ],
)
def test_bad_labels(text, saying, words, tmp_path):
    (tmp_path / "labels").write_text(text)
    done = tensortap(*words, "--labels", tmp_path / "labels", status=2)
    assert all(part in done.stderr for part in saying), done.stderr


def test_random_inputs_are_refused(words):
    assert "give real ones" in tensortap(*words[:4], status=2).stderr


@pytest.mark.parametrize("target", [(), NPU], ids=str)
def test_int8_weights_spare_a_matrix_with_an_outlier(target, write):
    w, x = normal(256, 64), normal(4, 256)
    w[3, 5], x[:, 3] = 500, 0
    case = Case("(float[4,256] x) => (y) { y = MatMul(x, w) }", w=w).ask_peer(x=x)
    release("test", write(case), "--weights", "int8", "--max-error", 2e-3, *target)
