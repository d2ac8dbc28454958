"""Times ONNX Runtime on one data set of a case, in its best configuration. Prints JSON."""

import argparse
import json
import statistics
import time
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort

Tensors = dict[str, np.ndarray]


def read_tensors(data_set: Path, kind: str) -> Tensors:
    tensors = [onnx.load_tensor(path) for path in data_set.glob(f"{kind}_*.pb")]
    return {tensor.name: onnx.numpy_helper.to_array(tensor).copy() for tensor in tensors}


def open_session(model: Path, inputs: Tensors, threads: int) -> ort.InferenceSession:
    """Told the input shapes at load, which lets it fold and fuse the most."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    for value in onnx.load(model).graph.input:
        for dim, size in zip(
            value.type.tensor_type.shape.dim, inputs[value.name].shape, strict=True
        ):
            if dim.dim_param:
                options.add_free_dimension_override_by_name(dim.dim_param, size)
    return ort.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def time_runs(session: ort.InferenceSession, inputs: Tensors, seconds: float) -> list[float]:
    times: list[float] = []
    while len(times) < 3 or sum(times) < 1000 * seconds:
        start = time.perf_counter()
        session.run(None, inputs)
        times.append(1000 * (time.perf_counter() - start))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--seconds", type=float, required=True)
    args = parser.parse_args()
    inputs = read_tensors(args.case / "test_data_set_0", "input")
    expected = read_tensors(args.case / "test_data_set_0", "output")
    session = open_session(args.case / "model.onnx", inputs, args.threads)
    errors = [
        float(np.abs(got - want).max() / np.abs(want).max())
        for got, want in zip(session.run(list(expected), inputs), expected.values(), strict=True)
    ]
    time_runs(session, inputs, args.seconds / 5)
    times = time_runs(session, inputs, args.seconds)
    report = {"median_ms": statistics.median(times), "min_ms": min(times), "max_error": max(errors)}
    print(json.dumps(report))


if __name__ == "__main__":
    main()
