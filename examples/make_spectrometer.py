"""Writes the case in spectrometer/: a small network that Qualcomm's HTP gets wrong as written.

It divides each reading's photon counts by their total, and classifies the result. The totals fit
in FP16 with room to spare, but HTP's Div gives zero for a divisor above 16384.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator

GRAPH = """
    <ir_version: 8, opset_import: ["": 17]>
    spectrometer (float[24,32] counts) => (float[24,4] materials) <int64[1] bands = {1}> {
        [calibrate] calibrated = Mul(counts, gains)
        [total] brightness = ReduceSum(calibrated, bands)
        [normalise] spectrum = Div(calibrated, brightness)
        [embed] embedded = MatMul(spectrum, w0)
        [activate] features = Relu(embedded)
        [mix] mixed = MatMul(features, w1)
        [gate] hidden = Relu(mixed)
        [classify] logits = MatMul(hidden, w2)
        [choose] materials = Softmax(logits)
    }
"""


def write(folder: Path) -> None:
    """Its weights and readings are seeded random numbers. The light grows from row to row."""
    model = onnx.parser.parse_model(GRAPH)
    random = np.random.default_rng(0)
    weights = {
        "gains": random.uniform(0.8, 1.2, 32),
        "w0": random.normal(0, 5, (32, 16)),
        "w1": random.normal(0, 0.5, (16, 16)),
        "w2": random.normal(0, 0.3, (16, 4)),
    }
    for name, values in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(values.astype(np.float32), name))
    light = np.linspace(100, 1500, 24).reshape(24, 1)
    counts = np.round(light * random.uniform(0, 1, (24, 32))).astype(np.float32)
    (materials,) = map(np.asarray, ReferenceEvaluator(model).run(None, {"counts": counts}))

    data_set = folder / "test_data_set_0"
    data_set.mkdir(parents=True, exist_ok=True)
    onnx.save(model, folder / "model.onnx")
    onnx.save_tensor(numpy_helper.from_array(counts, "counts"), data_set / "input_0.pb")
    onnx.save_tensor(numpy_helper.from_array(materials, "materials"), data_set / "output_0.pb")


if __name__ == "__main__":
    write(Path(__file__).with_name("spectrometer"))
