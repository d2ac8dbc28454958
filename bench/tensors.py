"""Reads the tensors of a data set, and compares outputs with the expected ones."""

import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx

Tensors = dict[str, np.ndarray]


def read_tensors(data_set: Path, kind: str) -> Tensors:
    """The tensors of `kind`, "input" or "output", by name and in the order of their files."""
    count = len(list(data_set.glob(f"{kind}_*.pb")))
    tensors = [onnx.load_tensor(data_set / f"{kind}_{k}.pb") for k in range(count)]
    return {tensor.name: onnx.numpy_helper.to_array(tensor).copy() for tensor in tensors}


def relative_error(outputs: Iterable[np.ndarray], expected: Iterable[np.ndarray]) -> float:
    """The worst output's max|got - expected| / max|expected|.

    It is infinite if an output is not finite, or has the wrong shape apart from axes of size 1.
    """
    worst = 0.0
    for got, want in zip(outputs, expected, strict=True):
        if got.squeeze().shape != want.squeeze().shape or not np.isfinite(got).all():
            return math.inf
        difference = np.abs(got.astype(np.float64).ravel() - want.ravel()).max(initial=0)
        scale = np.abs(want).max(initial=0) or 1
        worst = max(worst, float(difference / scale))
    return worst
