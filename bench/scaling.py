"""How time and memory grow with a model's nodes, and what a model of over 2 GB takes."""

import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.programs import PROGRAM, report_of
from bench.tables import table

SIZES = (2_000, 20_000)
TURNS = 3
WIDTH = 16

# Linux counts a parent's memory in its child's peak, so a small process must be the parent.
MEASURE = ["time", "--format", "%M", "--output"]


def save(
    nodes: list[onnx.NodeProto], weights: list[onnx.TensorProto], width: int, path: Path
) -> None:
    first = helper.make_tensor_value_info("t0", onnx.TensorProto.FLOAT, [4, width])
    last = helper.make_empty_tensor_value_info(nodes[-1].output[0])
    graph = helper.make_graph(nodes, "main", [first], [last], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)


def write_deep(count: int, path: Path) -> None:
    """Residual blocks of five nodes, each with its own weights."""
    random = np.random.default_rng(0)
    nodes, weights = [], []
    for i in range(count // 5):
        values = random.standard_normal((WIDTH, WIDTH), np.float32) / 1000
        weights.append(numpy_helper.from_array(values, f"w{i}"))
        nodes += [
            helper.make_node("MatMul", [f"t{i}", f"w{i}"], [f"product{i}"]),
            helper.make_node("Tanh", [f"product{i}"], [f"change{i}"]),
            helper.make_node("Add", [f"t{i}", f"change{i}"], [f"sum{i}"]),
            helper.make_node("Shape", [f"t{i}"], [f"shape{i}"]),
            helper.make_node("Reshape", [f"sum{i}", f"shape{i}"], [f"t{i + 1}"]),
        ]
    save(nodes, weights, WIDTH, path)


def write_large(path: Path) -> int:
    """Nine layers of 256 MB that each double their input. Returns the size of the data."""
    width, layers = 8192, 9
    doubling = 2 * np.eye(width, dtype=np.float32)
    nodes, weights = [], []
    with path.with_name("weights").open("wb") as data:
        for i in range(layers):
            weight = onnx.TensorProto(name=f"w{i}", dims=doubling.shape)
            weight.data_type, weight.data_location = weight.FLOAT, weight.EXTERNAL
            place = {"location": "weights", "offset": data.tell(), "length": doubling.nbytes}
            for key, value in place.items():
                weight.external_data.add(key=key, value=str(value))
            doubling.tofile(data)
            weights.append(weight)
            nodes.append(helper.make_node("MatMul", [f"t{i}", f"w{i}"], [f"t{i + 1}"]))
    save(nodes, weights, width, path)
    return layers * doubling.nbytes


def cost(*words: object) -> tuple[float, float]:
    """The least seconds and peak MB of a command, each time in an empty folder."""
    seconds, megabytes = [], []
    for _ in range(TURNS):
        with tempfile.TemporaryDirectory() as folder:
            command = [*MEASURE, "peak", PROGRAM, *words, "--threads", 1]
            start = time.perf_counter()
            subprocess.run([str(w) for w in command], cwd=folder, capture_output=True, check=True)
            seconds.append(time.perf_counter() - start)
            megabytes.append(int(Path(folder, "peak").read_text()) / 1024)
    return min(seconds), min(megabytes)


def growth_table(folder: Path) -> str:
    models = [folder / f"{size}.onnx" for size in SIZES]
    for size, model in zip(SIZES, models, strict=True):
        write_deep(size, model)
    jobs = {
        "Load and plan": ["inspect"],
        "Run and dump every tensor": ["run", "--no-fusion", "--dump-intermediate-outputs"],
        "Debug, with its report": ["debug", "-o", "report"],
    }
    rows = []
    for job, words in jobs.items():
        (few, small), (many, large) = (cost(*words, model) for model in models)
        times = [f"{1000 * few:.0f}", f"{1000 * many:.0f}", f"{many / few:.1f}"]
        rows.append([job, *times, f"{small:.0f}", f"{large:.0f}", f"{large / small:.1f}"])
    header = [f"{size:,} nodes, ms" for size in SIZES] + ["Ratio"]
    return table(["Job", *header, *(title.replace("ms", "MB") for title in header)], rows)


def large_model_line(folder: Path) -> str:
    model, ones = folder / "large.onnx", folder / "ones.npy"
    size = write_large(model)
    np.save(ones, np.ones((4, 8192), np.float32))
    (output,) = report_of(PROGRAM, "run", model, "-i", ones, "--json")["outputs"]
    if not output["min"] == output["max"] == 2**9:
        raise SystemExit(f"The large model gives a wrong answer: {output}")
    seconds, megabytes = cost("run", model, "-i", ones)
    return (
        f"A model with {size / 2**20:,.0f} MB of external data loads and runs in {seconds:.1f} s, "
        f"with a peak of {megabytes:,.0f} MB."
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print(growth_table(Path(folder)), flush=True)
        print(f"\n{large_model_line(Path(folder))}")


if __name__ == "__main__":
    main()
