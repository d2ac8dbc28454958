"""What the plan cache costs: a hit, a new length, and memory over many shapes. One thread."""

import statistics
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx

from bench.programs import PLAN_PROBE
from bench.tables import table
from zoo.catalogue import case
from zoo.data_sets import Tensors

LENGTHS = 24

# Convolution, attention and shape arithmetic, at any height and width.
SMALL_MODEL = """
    <ir_version: 8, opset_import: ["": 17]>
    small (float[1,4,H,W] x) => (float[1,4,H,W] y) {
        size = Constant <value_ints = [4, 4, 3, 3]> ()
        w = ConstantOfShape <value = float[1] {0.1}> (size)
        features = Conv <pads = [1,1,1,1]> (x, w)
        keys = Transpose <perm = [0,1,3,2]> (features)
        scores = MatMul(features, keys)
        weights = Softmax(scores)
        mixed = MatMul(weights, features)
        flat = Flatten(mixed)
        shape = Shape(x)
        y = Reshape(flat, shape)
    }
"""


def decoder_inputs(first: Tensors, step: int) -> Tensors:
    """The zoo's lengths of 3, 13, 2 and 5 tokens, each time with more frames."""
    tokens, frames = [(3, 17), (13, 70), (2, 12), (5, 28)][step % 4]
    frames += step // 4
    random = np.random.default_rng(step)
    return first | {
        "memory": random.standard_normal((1, frames, 512), np.float32),
        "memory_lengths": np.array([frames], np.int32),
        "embeds": random.standard_normal((1, tokens, 512), np.float32),
        "embeds_lengths": np.array([tokens], np.int32),
    }


def decode_step_inputs(first: Tensors, step: int) -> Tensors:
    """The zoo's first decode step, with a cache that is `step` tokens longer."""
    inputs = dict(first)
    for name, value in first.items():
        if name.startswith("past"):
            inputs[name] = np.pad(value, [(0, 0), (0, 0), (0, step), (0, 0)], "edge")
        elif name == "attention_mask":
            inputs[name] = np.pad(value, [(0, 0), (0, step)], "edge")
        elif name == "position_ids":
            inputs[name] = value + step
    return inputs


def time_lengths(name: str, make: Callable[[Tensors, int], Tensors]) -> list[str]:
    protos = [onnx.load_tensor(path) for path in case(name).glob("test_data_set_1/input_*.pb")]
    first = {proto.name: onnx.numpy_helper.to_array(proto) for proto in protos}
    with tempfile.TemporaryDirectory() as folder:
        for step in range(LENGTHS + 1):
            data_set = Path(folder, f"test_data_set_{step}")
            data_set.mkdir()
            for k, (key, value) in enumerate(make(first, step).items()):
                onnx.save_tensor(
                    onnx.numpy_helper.from_array(value, key), data_set / f"input_{k}.pb"
                )
        output = subprocess.check_output(
            [PLAN_PROBE, "lengths", case(name) / "model.onnx", folder], text=True
        )
    # The first run of all also packs the weights.
    rows = [[float(ms) for ms in line.split()] for line in output.splitlines()[1:]]
    repeated = statistics.median(row[1] for row in rows)
    extra = statistics.median(row[0] / row[1] - 1 for row in rows)
    hit = statistics.median(row[2] / row[1] for row in rows)
    return [name, f"{repeated:.1f}", f"{extra:.1%}", f"{hit:.3%}"]


def measure_memory() -> str:
    shapes = [f"1x4x{height}x{width}" for height in range(1, 101) for width in range(1, 101)]
    np.random.default_rng(0).shuffle(shapes)
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model.onnx")
        onnx.save(onnx.parser.parse_model(SMALL_MODEL), model)
        output = subprocess.check_output(
            [PLAN_PROBE, "shapes", model], input="\n".join(shapes), text=True
        )
    sizes = [int(line) / 1024 for line in output.splitlines()]
    points = [f"{sizes[count - 1]:.1f} MB after {count:,}" for count in (1000, 5000, 10000)]
    return f"Resident memory over different shapes: {', '.join(points)}."


def main() -> None:
    rows = [
        time_lengths("paraformer-decoder-random", decoder_inputs),
        time_lengths("smollm2-135m", decode_step_inputs),
        time_lengths("smollm2-135m-q4", decode_step_inputs),
    ]
    print(table(["Model", "Repeated run, ms", "A new length adds", "A hit takes"], rows))
    print(f"\n{measure_memory()}")


if __name__ == "__main__":
    main()
