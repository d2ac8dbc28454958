"""Turns PyTorch code into an ONNX file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from zoo.inputs import Feed
from zoo.reference import OPSET, reference


class Traceable(torch.nn.Module):
    """A function, with the module whose weights it uses."""

    def __init__(self, model: torch.nn.Module, function: Callable[..., Any]) -> None:
        super().__init__()
        self.model = model
        self.function = function

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.function(*inputs)


def export(
    model: torch.nn.Module,
    function: Callable[..., Any],
    feed: Feed,
    outputs: list[str],
    path: Path,
    axes: dict[str, dict[int, str]] | None = None,
) -> None:
    """Traces function(*feed.values()), and checks the file's first output against PyTorch's."""
    traceable = Traceable(model, function).eval()
    inputs = tuple(map(torch.from_numpy, feed.values()))
    names = {"input_names": list(feed), "output_names": outputs, "dynamic_axes": axes}
    with torch.no_grad():
        torch.onnx.export(traceable, inputs, path, opset_version=OPSET, dynamo=False, **names)
        results = traceable(*inputs)
    expected = (results[0] if isinstance(results, tuple) else results).numpy()
    (actual,) = reference(path).run(outputs[:1], feed)
    np.testing.assert_allclose(actual, expected, atol=1e-3 * np.abs(expected).max())
