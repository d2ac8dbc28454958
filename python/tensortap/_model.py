"""A loaded model, and its inputs and outputs."""

import os
import warnings
from ctypes import byref, c_size_t
from dataclasses import dataclass

import numpy as np

from tensortap._arrays import TYPE_NAMES, as_array, numpy_type, wrap
from tensortap._errors import ConversionWarning
from tensortap._library import Handle, Path, decode, encode, lib
from tensortap._structs import tap_port


@dataclass(frozen=True)
class Port:
    """An input or output, as ONNX Runtime's NodeArg describes one."""

    name: str
    type: str  # such as "tensor(float)"
    shape: list[int | str | None]  # empty if even the rank is unknown
    dtype: np.dtype | None


def describe(port: tap_port) -> Port:
    name = TYPE_NAMES.get(port.dtype, "undefined")
    name = {"float32": "float", "float64": "double"}.get(name, name)
    shape: list[int | str | None] = []
    for axis in range(port.shape.rank):
        size, label = port.shape.dims[axis], port.dim_names[axis]
        shape.append(size if size >= 0 else decode(label) if label else None)
    dtype = numpy_type(port.dtype) if port.dtype else None
    return Port(decode(port.name), f"tensor({name})", shape, dtype)


class Model(Handle):
    """From an .onnx or .mnn file, a case folder, or a file's contents."""

    def __init__(self, source: Path | bytes) -> None:
        self.case: Path | None = None
        if isinstance(source, bytes):
            super().__init__(lib.tap_model_load_bytes, lib.tap_model_free, source, len(source))
        else:
            self.case = source if os.path.isdir(source) else None
            super().__init__(lib.tap_model_load, lib.tap_model_free, encode(source))
        inputs, outputs = lib.tap_model_input_count(self), lib.tap_model_output_count(self)
        self.inputs: list[tap_port] = [lib.tap_model_input(self, i)[0] for i in range(inputs)]
        self.outputs: list[tap_port] = [lib.tap_model_output(self, i)[0] for i in range(outputs)]

    def input_index(self, name: str | bytes) -> int:
        index = c_size_t()
        lib.tap_model_find_input(self, encode(decode(name)), byref(index))
        return index.value

    def tensor_for(self, name: str, value: object) -> Handle:
        """An input's value in the model's type, with no copy if it has that already."""
        port = self.inputs[self.input_index(name)]
        array = as_array(value, port.dtype)
        tensor = wrap(array, name)
        if port.dtype in (0, lib.tap_tensor_dtype(tensor)):
            return tensor
        tensor = Handle(lib.tap_tensor_create_converted, lib.tap_tensor_free, tensor, byref(port))
        if hasattr(value, "dtype") and array.dtype != numpy_type(port.dtype):
            notice = f"input {name!r} was converted from {array.dtype} to {TYPE_NAMES[port.dtype]}"
            warnings.warn(notice, ConversionWarning, stacklevel=4)
        return tensor


def convert(model: Path | bytes, output: Path) -> None:
    """Writes a model, such as one of MNN's, as plain ONNX."""
    lib.tap_model_convert(Model(model), encode(output))
