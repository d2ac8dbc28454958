"""Turns a net into a case folder, and checks what `convert` makes of one."""

import json

import numpy as np
import onnx

from tests.cases.kit import run_peer
from tests.e2e.program import release
from zoo.data_sets import write_data_set
from zoo.mnn.cases import read_data_sets, write_tolerance
from zoo.mnn.native import run


def write_case(net, folder, expected=None):
    """MNN's own runtime gives the outputs unless they are given."""
    folder.mkdir()
    (folder / "model.mnn").write_bytes(net.to_bytes())
    if expected is None:
        _, expected = run(folder / "model.mnn", net.feed, seconds=20)
    write_data_set(folder / "test_data_set_0", net.feed, expected)
    peak = max(np.abs(y).max(initial=0) for y in expected.values())
    write_tolerance(folder, 1e-4, 2e-5 * peak)
    return folder


def check_converted(folder, tmp_path):
    """ONNX Runtime gives the case's outputs from what `convert` writes."""
    release("convert", folder, "-o", tmp_path / "converted.onnx")
    model = onnx.load(tmp_path / "converted.onnx")
    assert {node.domain for node in model.graph.node} <= {""}
    tolerance = json.loads((folder / "data.json").read_text())
    for inputs, expected in read_data_sets(folder).values():
        outputs = dict(
            zip([y.name for y in model.graph.output], run_peer(model, inputs), strict=True)
        )
        for name, want in expected.items():
            np.testing.assert_allclose(outputs[name], want, **tolerance, err_msg=f"{folder} {name}")
