"""Runs cases on ONNX Runtime's QNN provider, in a process of its own since that can crash."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
import onnxruntime_qnn

from zoo.data_sets import read_tensors

SM8650 = "57"
Result = dict[str, Any]


def open_session(model: Path, fallback: bool = False, **entries: object) -> ort.InferenceSession:
    name = onnxruntime_qnn.EP_NAME
    if not any(device.ep_name == name for device in ort.get_ep_devices()):
        ort.register_execution_provider_library(name, onnxruntime_qnn.get_library_path())
    options = ort.SessionOptions()
    options.log_severity_level = 4
    for key, value in {"session.disable_cpu_ep_fallback": int(not fallback), **entries}.items():
        options.add_session_config_entry(key, str(value))
    devices = [device for device in ort.get_ep_devices() if device.ep_name == name]
    settings = {"backend_path": onnxruntime_qnn.get_qnn_htp_path(), "soc_model": SM8650}
    options.add_provider_for_devices(devices, settings)
    return ort.InferenceSession(model, options)


def snr_db(got: np.ndarray, want: np.ndarray) -> float:
    noise = np.sum((got.astype("f8") - want) ** 2)
    return float(10 * np.log10(np.sum(want.astype("f8") ** 2) / noise)) if noise else np.inf


def max_error(got: np.ndarray, want: np.ndarray) -> float:
    """As `tensortap test --max-error` measures it."""
    if got.shape != want.shape or want.dtype.kind in "iub":
        return 0 if np.array_equal(got, want) else np.inf
    got, want = got.astype("f8"), want.astype("f8")
    finite = np.isfinite(want)
    if not np.array_equal(got[~finite], want[~finite], equal_nan=True):
        return np.inf
    worst = np.abs(got[finite] - want[finite]).max(initial=0)
    return float(worst and np.nan_to_num(worst / np.abs(want[finite]).max(), nan=np.inf))


def fix_shapes(model: Path, inputs: dict[str, np.ndarray], copy: Path) -> Path:
    """The provider takes only models whose shapes are all declared."""
    loaded = onnx.load(model)
    for value in loaded.graph.input:
        if value.name in inputs:
            dims = value.type.tensor_type.shape.dim
            for dim, size in zip(dims, inputs[value.name].shape, strict=False):
                dim.dim_value = size
    onnx.save(loaded, copy)
    return copy


def run_data_set(data_set: Path, fallback: bool) -> Result:
    inputs, expected = read_tensors(data_set, "input"), read_tensors(data_set, "output")
    with tempfile.TemporaryDirectory() as folder:
        model = fix_shapes(data_set.parent / "model.onnx", inputs, Path(folder, "model.onnx"))
        start = time.perf_counter()
        session = open_session(model, fallback)
        prepare_ms = 1000 * (time.perf_counter() - start)
    outputs = dict(zip(expected, session.run(list(expected), inputs), strict=True))
    floats = [name for name, want in expected.items() if want.dtype.kind == "f"]
    return {
        "prepare_ms": prepare_ms,
        "max_error": max(max_error(outputs[name], expected[name]) for name in expected),
        "snr_db": {name: snr_db(outputs[name], expected[name]) for name in floats},
    }


def run_all(data_sets: Sequence[Path], fallback: bool = False) -> list[Result]:
    """One result for each data set. It has only `failure` if the provider refused or crashed."""
    results: list[Result] = []
    while len(results) < len(data_sets):
        with tempfile.NamedTemporaryFile("r") as report:
            rest = map(str, data_sets[len(results) :])
            command = [sys.executable, "-m", "bench.npu_peer", report.name, str(fallback), *rest]
            done = subprocess.run(command, cwd=Path(__file__).parent.parent, capture_output=True)
            results += map(json.loads, report)
        if done.returncode > 0:
            raise RuntimeError(done.stderr.decode())
        if len(results) < len(data_sets):
            results.append({"failure": f"signal {-done.returncode}"})
    return results


def main() -> None:
    with open(sys.argv[1], "w") as report:
        for data_set in sys.argv[3:]:
            try:
                result = run_data_set(Path(data_set), sys.argv[2] == "True")
            except Exception as error:  # the provider raises many unrelated types
                result = {"failure": str(error)}
            print(json.dumps(result), file=report, flush=True)


if __name__ == "__main__":
    main()
