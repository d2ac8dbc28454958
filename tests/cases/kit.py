"""Builds small ONNX graphs and writes them in the layout of ONNX's backend tests."""

import json
import zlib

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

MICROSOFT = [("com.microsoft", 1)]


def f32(values):
    return np.asarray(values, np.float32)


def i32(values):
    return np.asarray(values, np.int32)


def i64(values):
    return np.asarray(values, np.int64)


def ramp(*shape):
    """0, 1, 2, ... in the given shape."""
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


def normal(*shape, seed=0):
    """The same numbers for the same arguments, whatever ran before."""
    random = np.random.default_rng([seed, zlib.crc32(repr(shape).encode())])
    return f32(random.standard_normal(shape))


def maybe(chance, value):
    return chance.choice([value, None])


def run_peer(model, inputs):
    """The model's outputs, from unoptimised ONNX Runtime."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def describe(arrays):
    """A graph input for each named array, of its type and shape."""
    return [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in arrays.items()
    ]


class Case:
    """A model in onnx.parser syntax, with keyword arguments as initializers.

    Nodes are named after their op and first output, as in `Add_y`. Data sets are numbered in call
    order, and are meant to be run in that order on one session.
    """

    def __init__(self, text, opset=17, ir_version=10, domains=(), **constants):
        graph = onnx.parser.parse_graph("main " + text)
        for name, value in constants.items():
            graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        for node in graph.node:
            node.name = node.name or f"{node.op_type}_{node.output[0]}"
        imports = [helper.make_opsetid(*entry) for entry in [("", opset), *domains]]
        self.model = helper.make_model(graph, opset_imports=imports, ir_version=ir_version)
        self.calls = []
        self.files = {}

    def declare(self, inputs):
        """Adds graph inputs that are like these named arrays."""
        self.model.graph.input.extend(describe(inputs))
        return self

    def call(self, inputs, *outputs):
        """Adds a data set: inputs by name, expected outputs in graph order."""
        graph = self.model.graph
        declared = {info.name: info for info in graph.input}
        given = [_tensor(declared[name], value) for name, value in inputs.items()]
        expected = [_tensor(*pair) for pair in zip(graph.output, outputs, strict=True)]
        self.calls.append((given, expected))
        return self

    def ask_peer(self, **inputs):
        """Adds a data set whose expected outputs are those of unoptimised ONNX Runtime."""
        return self.call(inputs, *run_peer(self.model, inputs))

    def attach(self, name, content):
        """Adds a file beside the model: bytes as they are, anything else as JSON."""
        self.files[name] = content if isinstance(content, bytes) else json.dumps(content).encode()
        return self

    def write(self, folder):
        folder.mkdir(parents=True)
        (folder / "model.onnx").write_bytes(self.model.SerializeToString())
        for name, content in self.files.items():
            (folder / name).write_bytes(content)
        for number, (given, expected) in enumerate(self.calls):
            data_set = folder / f"test_data_set_{number}"
            data_set.mkdir()
            for role, tensors in (("input", given), ("output", expected)):
                for index, tensor in enumerate(tensors):
                    (data_set / f"{role}_{index}.pb").write_bytes(tensor.SerializeToString())
        return folder


def peer_case(nodes, inputs, outputs="y", opset=17, domains=(), **constants):
    """A case declared from its input arrays, whose answers come from ONNX Runtime."""
    case = Case(f"() => ({outputs}) {{{nodes}}}", opset, domains=domains, **constants)
    return case.declare(inputs).ask_peer(**inputs)


def _tensor(info, value):
    """Gives `value` the declared name and type, and the shape too if that is fixed."""
    kind = info.type.tensor_type
    dtype = helper.tensor_dtype_to_np_dtype(kind.elem_type) if kind.elem_type else None
    array = np.asarray(value, dtype)
    if kind.HasField("shape") and all(d.HasField("dim_value") for d in kind.shape.dim):
        array = array.reshape([d.dim_value for d in kind.shape.dim])
    return numpy_helper.from_array(array, info.name)
