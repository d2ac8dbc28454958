"""What a user does first with a model: look at it, give it photos, and read its best classes."""

import numpy as np
import pytest
from PIL import Image

from tests.cases.kit import Case, f32, normal
from tests.e2e.program import tensortap


def test_inspect_shows_a_model_that_it_cannot_plan(write):
    case = Case("(float[1,3,h,w] x) => (y) { y = Conv(x, k) }", k=normal(2, 3, 5, 5))
    done = tensortap("inspect", write(case) / "model.onnx")
    assert "x: float32 1 x 3 x h x w" in done.stdout and "Conv 1" in done.stdout
    assert "--shape" in done.stderr


def test_a_folder_gives_a_sample_for_each_file(write, tmp_path):
    model = write(Case("(float[2] x) => (y) { y = Neg(x) }")) / "model.onnx"
    (folder := tmp_path / "arrays").mkdir()
    for number in (10, 2):
        np.save(folder / f"take {number}.npy", f32([number, 0]))
    for other in ("labels.txt", "._take 2.npy"):
        (folder / other).write_text("other")
    samples = tensortap.json("run", model, "-i", folder)["samples"]
    assert [sample["outputs"][0]["min"] for sample in samples] == [-2, -10]
    assert samples[0]["label"].endswith("take 2.npy")
    tensortap.refuses("run", model, "-i", tmp_path, saying=["no .png"])


@pytest.mark.parametrize(
    ("flags", "corner", "centre"),
    [
        ([], [255, 0, 0], [0, 50, 200]),
        (["--fit", "crop"], [0, 50, 200], [0, 50, 200]),
        (["--fit", "letterbox", "--bgr"], [114] * 3, [200, 50, 0]),
    ],
)
def test_how_a_photo_is_fitted(flags, corner, centre, write, tmp_path):
    model = write(Case("(uint8[1,16,16,3] x) => (y) { y = Identity(x) }")) / "model.onnx"
    pixels = np.full((32, 128, 3), [0, 50, 200], "u1")
    pixels[:, :32] = [255, 0, 0]
    Image.fromarray(pixels).save(tmp_path / "wide.png")
    tensortap("run", model, "-i", tmp_path / "wide.png", *flags, "-o", tmp_path / "out")
    (y,) = np.load(tmp_path / "out/y.npy")
    assert (y[0, 0].tolist(), y[8, 8].tolist()) == (corner, centre)


def test_the_best_classes(write, tmp_path):
    case = Case("(float[1,4] x) => (y) { y = Identity(x) }")
    folder, labels = write(case.call({"x": [1, 7, -2, 3]}, f32([[1, 7, -2, 3]]))), tmp_path / "l"
    labels.write_bytes("\ufeffant\r\nbée\r\ncat\r\ndog\r\n\r\n".encode())
    words = ["run", folder, "--top", 2, "--labels", labels]
    (top,) = tensortap.json(*words)["outputs"][0]["top"]
    assert [(each["class"], each["label"]) for each in top] == [(1, "bée"), (3, "dog")]
    labels.write_text("ant\nbee\n")
    tensortap.refuses(*words, saying=["2", "4"])
