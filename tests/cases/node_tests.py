"""Writes the node tests of the installed onnx package, but for those outside tensortap's scope."""

import json
import re
import warnings

import numpy as np
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases

LEFT_OUT_DOMAINS = {"ai.onnx.ml", "ai.onnx.preview.training"}
LEFT_OUT_OPS = re.compile(
    "Random.*|Bernoulli|Multinomial"
    "|String.*|RegexFullMatch|TfIdfVectorizer"
    "|SequenceMap|ImageDecoder"
)
LEFT_OUT_TYPES = {
    number
    for name, number in TensorProto.DataType.items()
    if re.fullmatch("STRING|FLOAT6E.*|U?INT2", name)
}
TYPE_ATTRIBUTES = {"to", "dtype", "output_dtype", "output_datatype"}


def graphs_in(graph):
    """The graph and its bodies, at any depth."""
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


def nodes_in(model):
    return [node for graph in graphs_in(model.graph) for node in graph.node]


def _types_in(graph):
    """Element types. Anything other than a tensor gives None."""
    for port in [*graph.input, *graph.output]:
        is_tensor = port.type.WhichOneof("value") in ("tensor_type", None)
        yield port.type.tensor_type.elem_type if is_tensor else None
    for tensor in graph.initializer:
        yield tensor.data_type
    for node in graph.node:
        for attribute in node.attribute:
            yield attribute.i if attribute.name in TYPE_ATTRIBUTES else attribute.t.data_type


def _trains(node, inputs):
    if node.op_type == "Dropout":
        return len(node.input) > 2 and bool(inputs.get(node.input[2]))
    return any(attribute.name == "training_mode" and attribute.i for attribute in node.attribute)


def _is_in_scope(test):
    graph = test.model.graph
    types = {number for inner in graphs_in(graph) for number in _types_in(inner)}
    if None in types or types & LEFT_OUT_TYPES:
        return False
    inputs = dict(zip([port.name for port in graph.input], test.data_sets[0][0], strict=False))
    return not any(
        node.domain in LEFT_OUT_DOMAINS
        or LEFT_OUT_OPS.fullmatch(node.op_type)
        or _trains(node, inputs)
        for node in nodes_in(test.model)
    )


def _write_tensors(folder, role, ports, values):
    for index, (port, value) in enumerate(zip(ports, values, strict=False)):
        is_proto = isinstance(value, TensorProto)
        tensor = value if is_proto else numpy_helper.from_array(np.asarray(value))
        tensor.name = port.name
        (folder / f"{role}_{index}.pb").write_bytes(tensor.SerializeToString())


def _write(test, folder):
    folder.mkdir()
    (folder / "model.onnx").write_bytes(test.model.SerializeToString())
    (folder / "data.json").write_text(json.dumps({"rtol": test.rtol, "atol": test.atol}))
    for number, (inputs, outputs) in enumerate(test.data_sets):
        data_set = folder / f"test_data_set_{number}"
        data_set.mkdir()
        _write_tensors(data_set, "input", test.model.graph.input, inputs)
        _write_tensors(data_set, "output", test.model.graph.output, outputs)


def write_node_tests(root):
    """Writes a folder for each test. Returns their models by name, and how many are left out."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the generators overflow and divide by zero on purpose
        tests = collect_testcases()
    chosen = [test for test in tests if _is_in_scope(test)]
    for test in chosen:
        _write(test, root / test.name)
    return {test.name: test.model for test in chosen}, len(tests) - len(chosen)
