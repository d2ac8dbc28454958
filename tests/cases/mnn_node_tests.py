"""ONNX's node tests in MNN's format: those that its converter and runtime get right."""

import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from tests.cases.node_tests import write_node_tests
from zoo.cache import cached, staged
from zoo.data_sets import write_data_set
from zoo.mnn.cases import read_data_sets, write_tolerance
from zoo.mnn.native import MnnFailure, convert, run

RTOL, ATOL = 1e-3, 1e-5


def agrees(got, want):
    if got.shape != want.shape or (got.dtype.kind == "f") != (want.dtype.kind == "f"):
        return False
    if got.dtype.kind != "f":
        return np.array_equal(got, want)
    return np.allclose(got, want, RTOL, ATOL, equal_nan=True)


def convert_case(original, folder):
    data_sets = read_data_sets(original)
    arrays = [x for pair in data_sets.values() for tensors in pair for x in tensors.values()]
    if any(x.dtype.char not in "?bBhHiIlLqQefd" for x in arrays):
        return
    folder.mkdir()
    try:
        convert(original / "model.onnx", folder / "model.mnn")
        for name, (feed, expected) in data_sets.items():
            inputs, outputs = run(folder / "model.mnn", feed, list(expected), seconds=5)
            if not all(agrees(outputs[key], want) for key, want in expected.items()):
                raise MnnFailure("wrong outputs")
            write_data_set(folder / name, inputs, outputs)
        write_tolerance(folder, RTOL, ATOL)
    except MnnFailure:
        shutil.rmtree(folder)


def write_all(root):
    with tempfile.TemporaryDirectory() as scratch, staged(root) as staging:
        names, _ = write_node_tests(Path(scratch))
        originals = [Path(scratch, name) for name in names]
        with ProcessPoolExecutor() as pool:
            list(pool.map(convert_case, originals, [staging / name for name in names]))


def mnn_node_tests():
    """The folder of the cases, which takes minutes to make the first time."""
    return cached("mnn-node-tests", write_all)
