"""Builds QDQ graphs whose encodings are calibrated on their own inputs."""

import re

import numpy as np
import onnx
from onnx import numpy_helper

from tests.cases.kit import f32, peer_case

INT4 = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.INT4)


def encoding(values, dtype):
    """The scale and zero point that cover zero and all the values."""
    limits = np.iinfo(dtype)
    low, high = min(values.min(), 0), max(values.max(), 0)
    scale = f32((high - low) / (limits.max - limits.min))
    return scale, np.asarray(round(limits.min - low / scale), dtype)


class Weight:
    """Values to be stored as codes. With an axis, they are symmetric per channel or per block."""

    def __init__(self, values, dtype="int8", axis=None, block=0):
        self.attributes = ""
        dtype = INT4 if dtype == "int4" else np.dtype(dtype)
        if axis is None and dtype.kind == "u":
            self.scale, self.zero = encoding(values, dtype)
            self.codes = np.round(values / self.scale + self.zero).astype(dtype)
            return
        highest = 7 if dtype == INT4 else min(np.iinfo(dtype).max, 2**20)
        if block:
            blocks = np.split(values, values.shape[axis] // block, axis)
            self.scale = np.stack([abs(part).max(axis) for part in blocks], axis) / highest
            spread = np.repeat(self.scale, block, axis)
        else:
            others = tuple(other for other in range(values.ndim) if other != axis)
            spread = abs(values).max(others, keepdims=True) / highest
            self.scale = spread.reshape(() if axis is None else -1)
        self.codes = np.round(values / spread).astype("i4").astype(dtype)
        self.zero = np.zeros(self.scale.shape, "i4").astype(dtype)
        if axis is not None:
            self.attributes = f"<axis = {axis}, block_size = {block}>"


def qdq_case(lines, inputs, dtype, unquantised=(), one_encoding=False, **constants):
    """`lines` are `name = Op(...)`, and end with `y`. With no `dtype`, only weights have codes."""
    prologue, stored = [], {}
    for name, value in constants.items():
        if isinstance(value, Weight):
            stored |= {f"{name}_q": value.codes, f"{name}_s": value.scale, f"{name}_z": value.zero}
            prologue += [
                f"{name} = DequantizeLinear {value.attributes} ({name}_q, {name}_s, {name}_z)"
            ]
        else:
            stored[name] = value
    names = [line.split(" = ")[0] for line in lines]
    floats = peer_case("\n".join(prologue + lines), inputs, ", ".join(names), 21, **stored)
    seen = inputs | {tensor.name: numpy_helper.to_array(tensor) for tensor in floats.calls[0][1]}

    def pair(name, source):
        covered = np.concatenate([seen[n].ravel() for n in (chosen if one_encoding else [name])])
        stored[f"{name}_s"], stored[f"{name}_z"] = encoding(covered, dtype)
        return [
            f"{name}_q = QuantizeLinear({source}, {name}_s, {name}_z)",
            f"{name} = DequantizeLinear({name}_q, {name}_s, {name}_z)",
        ]

    chosen = {n for n in seen if dtype and seen[n].dtype.kind == "f" and n not in unquantised}
    fed = {name + "_given" * (name in chosen): value for name, value in inputs.items()}
    text = prologue + [line for n in inputs if n in chosen for line in pair(n, f"{n}_given")]
    for name, line in zip(names, lines, strict=True):
        if name in chosen:
            text += [re.sub(f"^{name}", f"{name}_exact", line), *pair(name, f"{name}_exact")]
        else:
            text.append(line)
    return peer_case("\n".join(text), fed, opset=21, **stored)
