"""Models whose weights are cut into several contexts, with their binaries beside the file."""

import shutil

import numpy as np
import onnx
import pytest

import tensortap as tap
from tests.cases.kit import Case, normal
from tests.e2e.program import ONLY_NPU, release, tensortap

LIMIT = ("--max-context-mb", 1)


def layers(count, width):
    """Each layer has a residual, which must cross the cuts."""
    nodes = (f"p{i} = MatMul(x{i}, w{i}) x{i + 1} = Add(p{i}, x{i})" for i in range(count))
    return f"(float[2,{width}] x0) => (x{count}) {{ {' '.join(nodes)} }}"


@pytest.fixture
def folder(write):
    weights = {f"w{i}": normal(512, 512, seed=i) / 64 for i in range(5)}
    return write(Case(layers(5, 512), **weights).ask_peer(x0=normal(2, 512)))


def test_online(folder):
    tensortap("test", folder, *ONLY_NPU, *LIMIT, "--max-error", 5e-3)


def test_compiled(folder, tmp_path):
    (made := tmp_path / "made").mkdir()
    report = tensortap.json("compile", folder, *LIMIT, "-o", made / "model.onnx")
    binaries = sorted(made.glob("model.onnx.*.bin"))
    assert report["compiled"]["graphs"] == len(binaries) == 3
    assert (made / "model.onnx").stat().st_size < 2 * 512 * 512, "it holds a layer's weights"
    moved = made.rename(tmp_path / "moved")
    shutil.copytree(folder / "test_data_set_0", moved / "test_data_set_0")
    tensortap("test", moved, "--no-fallback", "--max-error", 5e-3)
    binary = moved / binaries[1].name
    damaged = bytearray(binary.read_bytes())
    damaged[-999] ^= 1
    binary.write_bytes(damaged)
    tensortap.refuses("run", moved, saying=["checksum", binary.name])
    binary.unlink()
    tensortap.refuses("run", moved, saying=["beside the model", binary.name])


def test_shapes_share_the_weights_of_each_context(write, tmp_path):
    weights = {f"w{i}": normal(512, 512, seed=i) / 64 for i in range(4)}
    folder = write(Case(layers(4, 512).replace("[2,", "[n,"), **weights))
    flags = ("--shape", "1x512", "--shape", "8x512", "--share-weights", *LIMIT)
    release("compile", folder / "model.onnx", *flags, "-o", tmp_path / "shared.onnx")
    sizes = [path.stat().st_size for path in tmp_path.glob("shared.onnx.*.bin")]
    assert len(sizes) == 2 and max(sizes) < 1.25 * 2**20


@pytest.mark.slow
def test_two_and_a_half_gigabytes(tmp_path):
    count, width = 75, 4096
    model, compiled = Case(layers(count, width)).model, tmp_path / "compiled.onnx"
    first, x = (normal(width, width) / 512).astype("f2"), normal(2, width).astype("f2")
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.FLOAT16
    y, single = x.astype("f4"), first.astype("f4")
    with (tmp_path / "weights").open("wb") as file:
        for i in range(count):
            tensor = model.graph.initializer.add(name=f"w{i}", dims=first.shape, data_location=1)
            tensor.data_type = onnx.TensorProto.FLOAT16
            for key, value in {"location": "weights", "offset": file.tell()}.items():
                tensor.external_data.add(key=key, value=str(value))
            np.roll(first, i, 0).tofile(file)
            y += np.roll(y, -i, 1) @ single
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    release("compile", tmp_path / "model.onnx", "--no-fallback", "-o", compiled)
    sizes = [path.stat().st_size for path in tmp_path.glob("*.bin")]
    assert len(sizes) == 3 and sum(sizes) > 2.5e9 and max(sizes) < 1.1 * 2**30
    (got,) = tap.Session(compiled).run(None, {"x0": x})
    shutil.rmtree(tmp_path)
    assert abs(got - y).max() < 1e-2 * abs(y).max()
