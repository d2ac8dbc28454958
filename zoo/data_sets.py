"""Reads and writes the tensors of a case's data set."""

from pathlib import Path

import numpy as np
import onnx

Tensors = dict[str, np.ndarray]


def read_tensors(data_set: Path, kind: str) -> Tensors:
    """The tensors of `kind`, "input" or "output", by name and in the order of their files."""
    count = len(list(data_set.glob(f"{kind}_*.pb")))
    tensors = [onnx.load_tensor(data_set / f"{kind}_{k}.pb") for k in range(count)]
    return {tensor.name: onnx.numpy_helper.to_array(tensor).copy() for tensor in tensors}


def write_data_set(data: Path, inputs: Tensors, outputs: Tensors) -> None:
    data.mkdir()
    for kind, tensors in (("input", inputs), ("output", outputs)):
        for k, (name, array) in enumerate(tensors.items()):
            onnx.save_tensor(onnx.numpy_helper.from_array(array, name), data / f"{kind}_{k}.pb")
