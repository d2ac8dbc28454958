"""Checks a dumped run node by node, so that one node's rounding is not blamed on those after it."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.cases.kit import describe, run_peer

# The largest error of one float node, as a share of its output's largest magnitude.
ROUNDING = 1e-5


def matmul_integer(a, b, a_zero_point=0, b_zero_point=0):
    """ONNX Runtime's own saturates on some processors. In float64 these sums are exact."""
    centred = (a.astype(np.float64) - a_zero_point) @ (b.astype(np.float64) - b_zero_point)
    return centred.astype(np.int32)


def run_alone(model, node, values):
    """The node's outputs by name, from unoptimised ONNX Runtime."""
    if node.op_type == "MatMulInteger":
        return {node.output[0]: matmul_integer(*(values[name] for name in node.input))}
    feed = {name: values[name] for name in node.input if name}
    names = [name for name in node.output if name]
    outputs = [onnx.ValueInfoProto(name=name) for name in names]
    graph = helper.make_graph([node], "alone", describe(feed), outputs)
    for attribute in graph.node[0].attribute:
        if attribute.name == "accuracy_level":  # lets MatMulNBits round its activations
            attribute.i = 0
    alone = helper.make_model(graph, opset_imports=model.opset_import, ir_version=model.ir_version)
    return dict(zip(names, run_peer(alone, feed), strict=True))


def assert_close(node, actual, expected):
    where = f"{node.op_type} '{node.name}'"
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), where
    if expected.dtype.kind == "f":
        bound = ROUNDING * np.abs(expected[np.isfinite(expected)]).max(initial=0)
    else:
        bound = 1 if node.op_type.endswith("QuantizeLinear") else 0
    np.testing.assert_allclose(actual.astype(float), expected, rtol=0, atol=bound, err_msg=where)


def replay(model, inputs, dumped):
    """Runs each node on the dumped values of its inputs, and returns the nodes that it compared.

    What the dump lacks, such as shape arithmetic, is taken from the replay itself.
    """
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    values |= inputs
    compared = []
    for node in model.graph.node:
        outputs = run_alone(model, node, values)
        ours = {name: dumped[name]["values"] for name in outputs if name in dumped}
        for name, actual in ours.items():
            assert_close(node, actual, outputs[name])
        if len(ours) == len(outputs):
            compared.append(node)
        values |= outputs | {name: np.array(actual, order="C") for name, actual in ours.items()}
    return compared
