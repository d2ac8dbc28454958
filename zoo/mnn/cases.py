"""Turns an ONNX case into an MNN one, and lists the zoo's models in each encoding of weights."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zoo.data_sets import Tensors, read_tensors, write_data_set
from zoo.mnn.native import convert, run


@dataclass(frozen=True)
class Conversion:
    original: str  # in the zoo
    flags: tuple[str, ...] = ()
    tolerance: float = 2e-5  # of the largest expected value


W8 = ("--weightQuantBits=8",)
W4 = ("--weightQuantBits=4", "--weightQuantBlock=32")
EXTERNAL = ("--saveExternalData",)
SYMMETRIC = ("--weightQuantAsymmetric=0",)
EXACT_GELU = ("--useGeluApproximation=0",)

CONVERSIONS = {
    "mnn-pplcnet": Conversion("pplcnet"),
    "mnn-pplcnet-fp16": Conversion("pplcnet", ("--fp16",)),
    "mnn-pplcnet-w8": Conversion("pplcnet", W8),
    "mnn-pplcnet-w6-symmetric": Conversion("pplcnet", ("--weightQuantBits=6", *SYMMETRIC)),
    "mnn-pplcnet-external": Conversion("pplcnet", EXTERNAL),
    "mnn-mobilenetv2": Conversion("mobilenetv2-random"),
    "mnn-mobilenetv2-w4-blocks": Conversion("mobilenetv2-random", W4),
    "mnn-mobilenetv2-w3-half-scales": Conversion(
        "mobilenetv2-random", ("--weightQuantBits=3", "--weightQuantScaleBit=16")
    ),
    "mnn-resnet18-w8-symmetric": Conversion("resnet18", W8 + SYMMETRIC),
    "mnn-resnet18-w4-blocks-external": Conversion("resnet18", W4 + EXTERNAL),
    "mnn-resnet18-w2-sparse": Conversion(
        "resnet18", ("--weightQuantBits=2", *SYMMETRIC, "--detectSparseSpeedUp")
    ),
    # MNN's own tanh, in the GELU that its converter prefers, is a rough one.
    "mnn-minilm-fp16": Conversion("minilm", ("--fp16",), 1e-3),
    "mnn-minilm-w4-blocks-external": Conversion("minilm", W4 + EXTERNAL + EXACT_GELU),
    "mnn-whisper-tiny-encoder-w8": Conversion("whisper-tiny-encoder", W8 + EXACT_GELU, 1e-3),
    "mnn-piper": Conversion("piper", EXACT_GELU, 1e-3),
    "mnn-paraformer-decoder-w4-blocks": Conversion("paraformer-decoder-random", W4),
    "mnn-paraformer-w8": Conversion("paraformer-random", W8),
    # These two are only timed beside their originals.
    "mnn-resnet18": Conversion("resnet18"),
    "mnn-minilm": Conversion("minilm", EXACT_GELU),
}


def read_data_sets(case: Path) -> dict[str, tuple[Tensors, Tensors]]:
    """The inputs and outputs of each of an ONNX case's data sets."""
    folders = sorted(case.glob("test_data_set_*"))
    return {
        data.name: (read_tensors(data, "input"), read_tensors(data, "output")) for data in folders
    }


def write_tolerance(folder: Path, rtol: float, atol: float) -> None:
    (folder / "data.json").write_text(json.dumps({"rtol": rtol, "atol": float(f"{atol:.2g}")}))


def write_converted(conversion: Conversion, original: Path, folder: Path) -> None:
    convert(original / "model.onnx", folder / "model.mnn", *conversion.flags)
    peak = 0.0
    for name, (feed, expected) in read_data_sets(original).items():
        inputs, outputs = run(folder / "model.mnn", feed, list(expected))
        write_data_set(folder / name, inputs, outputs)
        peak = max(peak, *(np.abs(y).max() for y in outputs.values() if y.dtype.kind == "f"))
    write_tolerance(folder, 0, conversion.tolerance * peak)
