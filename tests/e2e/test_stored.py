"""What users stored with a released version opens, whole, in this one.

Each folder of tests/stored is named after the commit whose program wrote it, from `model.onnx` and
`input.npz`. Never write these files again with a later one.

    run --soc SM8650 --backend qnn --dump-intermediate-outputs     dump, outputs
    run --overrides overrides.json                                 outputs_overridden
    compile --dump-intermediate-outputs, for batches of 1 and 2    compiled.onnx
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.e2e.program import ROOT, read_dump, tensortap


@pytest.fixture(params=sorted((ROOT / "tests/stored").iterdir()), ids=lambda path: path.name)
def stored(request):
    return request.param


def outputs_in(folder):
    return {path.stem: np.load(path) for path in folder.glob("*.npy")}


def assert_same_outputs(folder, expected_folder, tolerance):
    outputs, expected = outputs_in(folder), outputs_in(expected_folder)
    assert outputs.keys() == expected.keys() == {"y", "det", "best"}
    for name, values in expected.items():
        np.testing.assert_allclose(outputs[name], values, rtol=0, atol=tolerance, strict=True)


def test_a_dump_is_read_whole(stored):
    report = tensortap.json("compare", stored / "model.onnx", stored / "dump")
    assert report["verdict"] == "healthy"
    rows = read_dump(stored / "dump").values()
    computed = {row["name"] for row in rows if row["helper"] == "0" and row["backend"] != "input"}
    assert {layer["tensor"] for layer in report["layers"]} == computed


def test_a_fault_in_a_dump_is_named(stored, tmp_path):
    dump = shutil.copytree(stored / "dump", tmp_path / "dump")
    path = dump / read_dump(dump)["y"]["file"]
    (-np.fromfile(path, "f2")).tofile(path)
    report = tensortap.json("compare", stored / "model.onnx", dump, status=1)
    assert report["culprits"][0]["node"] == "tanh"


def test_overrides_of_every_kind_have_the_same_effect(stored, tmp_path):
    overrides = ("--overrides", stored / "overrides.json")
    tensortap("run", stored / "model.onnx", "-i", stored / "input.npz", *overrides, "-o", tmp_path)
    assert_same_outputs(tmp_path, stored / "outputs_overridden", 1e-6)


def test_a_compiled_file_gives_the_same_outputs_and_dump(stored, tmp_path):
    model, dumps = stored / "compiled.onnx", ("--dump-intermediate-outputs", "--dump-dir", "dump")
    tensortap("run", model, "-i", stored / "input.npz", "-o", tmp_path, *dumps)
    assert_same_outputs(tmp_path, stored / "outputs", 0)
    rows, expected = read_dump(Path("dump")), read_dump(stored / "dump")
    assert rows.keys() == expected.keys()
    for name, row in expected.items():
        assert rows[name]["source_nodes"] == row["source_nodes"]
        np.testing.assert_array_equal(rows[name]["values"], row["values"], strict=True)


def test_a_compiled_file_keeps_its_other_shapes(stored, tmp_path):
    np.savez("one.npz", **{name: x[:1] for name, x in np.load(stored / "input.npz").items()})
    tensortap("run", stored / "compiled.onnx", "-i", "one.npz", "-o", tmp_path)
    for name, values in outputs_in(stored / "outputs").items():
        np.testing.assert_allclose(np.load(tmp_path / f"{name}.npy"), values[:1], atol=2e-3)
