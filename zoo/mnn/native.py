"""Calls MNN, always in another process, since it may crash or hang.

Only the wheel's two native modules are loaded: its Python commands report usage.
"""

import multiprocessing
import os
import resource
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

from zoo.data_sets import Tensors

CONVERTER = [sys.executable, "-c", "import sys, _tools; _tools.mnnconvert(sys.argv)"]
WINOGRAD_MEMORY_LEVEL = 3


class MnnFailure(Exception):
    pass


def convert(source: Path, target: Path, *flags: str, framework: str = "ONNX") -> None:
    files = ["--modelFile", str(source.resolve()), "--MNNModel", target.name]
    try:
        done = subprocess.run(
            [*CONVERTER, "-f", framework, *files, *flags],
            cwd=target.parent,
            capture_output=True,
            timeout=300,
        )
    except subprocess.TimeoutExpired:
        raise MnnFailure("the converter hangs") from None
    if done.returncode or not target.exists():  # the status is 0 after most failures
        raise MnnFailure(f"the converter fails: {done.stdout[-300:].decode(errors='replace')}")


def _load(model: Path, inputs: list[str], outputs: list[str]) -> Any:
    from _mnncengine import _expr as expr
    from _mnncengine import _nn as nn

    manager = nn.create_runtime_manager(({"backend": "CPU", "precision": "high", "numThread": 1},))
    manager.set_external(f"{model}.weight")
    manager.set_hint(WINOGRAD_MEMORY_LEVEL, 0)  # its Winograd is off by up to 7e-4
    dynamic, shape_mutable, rearrange, threads = False, True, False, 1
    modes = expr.MemoryMode.Normal, expr.PowerMode.Normal, expr.PrecisionMode.High
    options = dynamic, shape_mutable, rearrange, expr.Backend.CPU, *modes, threads
    return nn.load_module_from_file(manager, inputs, outputs, str(model), *options)


def _run(model: Path, feed: Tensors, wanted: list[str]) -> tuple[Tensors, Tensors]:
    from _mnncengine import _expr as expr

    types = [(expr.float, "f4"), (expr.int, "i4"), (expr.uint8, "u1"), (expr.int8, "i1")]

    def numpy_type(variable: Any) -> str:
        return next(code for kind, code in types if kind == variable.dtype)

    def unpacked(order: Any) -> Any:
        return expr.NCHW if order == expr.NC4HW4 else order

    ports = _load(model, [], wanted).get_info()
    inputs, variables = {}, []
    for name, port in zip(ports["inputNames"], ports["inputs"], strict=True):
        x = inputs[name] = feed[name].astype(numpy_type(port), order="C")
        order = port.data_format
        variable = expr.const(x.ravel(), list(x.shape), unpacked(order), port.dtype)
        variables.append(expr.convert(variable, order) if order == expr.NC4HW4 else variable)
    results = _load(model, list(inputs), ports["outputNames"]).forward(variables)
    outputs = {}
    for name, result in zip(ports["outputNames"], results, strict=True):
        y = expr.convert(result, expr.NCHW) if result.data_format == expr.NC4HW4 else result
        empty = np.zeros(y.shape, numpy_type(y))
        outputs[name] = np.array(y.read()) if empty.size else empty
    return inputs, outputs


def run(
    model: Path, feed: Tensors, outputs: list[str] | None = None, seconds: float = 300
) -> tuple[Tensors, Tensors]:
    """The inputs in MNN's types, and the outputs. NC4HW4 tensors go and come as NCHW."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)

    def child() -> None:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        for descriptor in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        sender.send(_run(model, feed, outputs or []))

    process = context.Process(target=child)
    process.start()
    sender.close()
    try:
        if not receiver.poll(seconds):
            raise MnnFailure("the runtime hangs")
        answer: tuple[Tensors, Tensors] = receiver.recv()
    except EOFError:
        raise MnnFailure("the runtime fails") from None
    finally:
        process.kill()
        process.join()
        receiver.close()
    return answer
