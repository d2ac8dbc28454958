"""Every model of the zoo gives the expected outputs, and the quantised ones do so op by op."""

import re
import shutil

import onnx
import pytest
from onnx import numpy_helper

from tests.e2e.program import read_dump, release
from tests.e2e.replay import replay
from zoo.catalogue import BUILDERS, case

QUANTISED = [name for name in BUILDERS if re.search("-(qdq|int8|q4)", name)]
FLOAT = [name for name in BUILDERS if name not in QUANTISED]
# Thirty layers of dynamic quantisation amplify rounding so much that ONNX Runtime, once optimised,
# differs from its own unoptimised outputs by 0.33. This model is checked only op by op.
CHAOTIC = "smollm2-135m-int8"
QUICK = {"pplcnet", "pplcnet-qdq-u8s8", "minilm-int8"}


def models(names):
    return [pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in names]


@pytest.mark.parametrize("name", models(FLOAT))
def test_float_model(name):
    release("test", case(name), "--max-error", 1e-3)


@pytest.mark.parametrize("name", models(name for name in QUANTISED if name != CHAOTIC))
def test_quantised_model(name):
    release("test", case(name), "--max-error", 0.1)


@pytest.fixture
def dump(tmp_path):
    """A folder that is removed afterwards, as a dump can take gigabytes."""
    yield tmp_path / "dump"
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("name", models(QUANTISED))
def test_quantised_model_op_by_op(name, dump):
    folder = case(name)
    release("run", folder, "--no-fusion", "--dump-intermediate-outputs", "--dump-dir", dump)
    model = onnx.load(folder / "model.onnx")
    essential = [
        n for n in model.graph.node if re.search("[Qq]uantize|MatMul|Conv|Gemm", n.op_type)
    ]
    data_sets = sorted(folder.glob("test_data_set_*"))
    assert essential and data_sets
    for number, data_set in enumerate(data_sets):
        tensors = map(onnx.load_tensor, data_set.glob("input_*.pb"))
        inputs = {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors}
        compared = {node.output[0] for node in replay(model, inputs, read_dump(dump, number))}
        assert [node.name for node in essential if node.output[0] not in compared] == []
