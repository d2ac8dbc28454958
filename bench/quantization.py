"""The accuracy of `quantize`, beside ONNX Runtime's quantiser, on samples that neither has seen.

Each set is a folder with model.onnx, and the cases calibration/ and evaluation/.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization.execution_providers import qnn

from bench.npu_peer import snr_db
from zoo.data_sets import read_tensors

PROGRAM = Path(__file__).parents[1] / "build/release/bin/tensortap"
MOST_SECONDS = 60
SOCS, EMULATED_SAMPLES, MOST_LOSS_DB = ["SM8650", "SM8635"], 16, 1
# The least SNR in dB that docs/figures.md claims. Any other set is run at 16 and 8 bits.
FLOORS: dict[str, dict[str, float]] = {
    "resnet18": {"--activations=16": 44, "--activations=8": 35},
    "mobilenetv2": {"--activations=16": 31, "--activations=8": 23, "--max-wide=0.25": 26},
    "picodet": {"--activations=16": 36, "--max-wide=0.5": 21},
    "minilm": {"--activations=16": 33.5, "--max-wide=0.7": 26, "--max-wide=0.2": 8},
}


def data_sets(case: Path) -> list[Path]:
    return sorted(case.glob("test_data_set_*"))


def score(file: Path, case: Path) -> float:
    """The mean over the samples, for the output where that is lowest."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session, figures = onnxruntime.InferenceSession(file, options), []
    for data_set in data_sets(case):
        wanted = read_tensors(data_set, "output")
        got = session.run(list(wanted), read_tensors(data_set, "input"))
        figures.append([snr_db(*pair) for pair in zip(got, wanted.values(), strict=True)])
    return float(np.mean(figures, 0).min())


class Reader(quantization.CalibrationDataReader):
    def __init__(self, case: Path) -> None:
        self.feeds = (read_tensors(data_set, "input") for data_set in data_sets(case))

    def get_next(self) -> object:
        return next(self.feeds, None)


def quantize_by_peer(folder: Path, bits: str, file: Path) -> None:
    """The peer is given a fused model with small masks, without which it fails."""
    model = onnx.version_converter.convert_version(onnx.load(folder / "model.onnx"), 21)
    model.ir_version = 10
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(file)
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    model = onnx.load(file)
    for tensor in model.graph.initializer:
        x = onnx.numpy_helper.to_array(tensor)
        if x.dtype == np.float32 and x.size == 1 and x.item() <= -1e4:
            tensor.CopyFrom(onnx.numpy_helper.from_array(np.full_like(x, -100), tensor.name))
    types = {"activation_type": quantization.QuantType[f"QUInt{bits}"], "per_channel": True}
    types["weight_type"] = quantization.QuantType.QInt8
    config = qnn.get_qnn_qdq_config(model, Reader(folder / "calibration"), **types)
    quantization.quantize(model, file, config)


def scores_by_target(folder: Path, file: Path) -> list[float]:
    """On the CPU and then on each of SOCS, for the first few samples."""
    scores = []
    with tempfile.TemporaryDirectory() as case:
        for number in range(EMULATED_SAMPLES):
            name = f"test_data_set_{number}"
            Path(case, name).symlink_to((folder / "evaluation" / name).resolve())
        for target in [[], *(["--soc", soc, "--no-fallback"] for soc in SOCS)]:
            words = [PROGRAM, "eval", file, "--against", folder / "model.onnx", "-i", case, *target]
            text = subprocess.check_output([*map(str, words), "--json"], stderr=subprocess.DEVNULL)
            scores.append(min(output["snr_db"] for output in json.loads(text)["outputs"]))
    return scores


def measure(folder: Path, flag: str, floor: float, file: Path) -> bool:
    words = [PROGRAM, "quantize", folder / "model.onnx", "-i", folder / "calibration", flag]
    began = time.perf_counter()
    text = subprocess.check_output(
        [*map(str, words), "--no-check", "--json", "-o", str(file)], stderr=subprocess.DEVNULL
    )
    seconds, ours, peer = time.perf_counter() - began, score(file, folder / "evaluation"), ""
    if flag.startswith("--activations"):
        quantize_by_peer(folder, flag.split("=")[1], file.with_name("peer.onnx"))
        peer = f"{score(file.with_name('peer.onnx'), folder / 'evaluation'):.1f}"
    wide = json.loads(text)["wide_share"]
    on_cpu, *on_npu = scores_by_target(folder, file)
    losses = [on_cpu - each for each in on_npu]
    cells = [folder.name, f"`{flag}`", f"{ours:.1f}", peer, f"{wide:.2f}", f"{seconds:.0f}"]
    print("|", " | ".join([*cells, ", ".join(f"{loss:.1f}" for loss in losses)]), "|", flush=True)
    return ours >= floor and seconds <= MOST_SECONDS and max(losses) <= MOST_LOSS_DB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+", type=Path)
    parser.add_argument("--keep", type=Path, help="a folder for our files")
    args = parser.parse_args()
    print("| Model | Flag | dB | ONNX Runtime's dB | Wide share | Seconds | NPU's loss |")
    print("|---" * 7 + "|")
    usual = {"--activations=16": -np.inf, "--activations=8": -np.inf}
    with tempfile.TemporaryDirectory() as tmp:
        results = [
            measure(folder, flag, floor, (args.keep or Path(tmp)) / f"{folder.name}{flag}.onnx")
            for folder in args.sets
            for flag, floor in FLOORS.get(folder.name, usual).items()
        ]
    sys.exit(
        0 if all(results) else "A figure is below its floor, took too long, or is lost on the NPU."
    )


if __name__ == "__main__":
    main()
