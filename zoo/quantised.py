"""Quantised variants of other models."""

import tempfile
from pathlib import Path

import onnx
import onnxruntime as ort
from onnx import helper
from onnxruntime import quantization
from onnxruntime.quantization.execution_providers.qnn import get_qnn_qdq_config

from zoo.inputs import Builder, Feed, photo, pixels
from zoo.reference import OPSET

CALIBRATION = ["rocket", "camera", "page", "text", "coins", "brick", "hubble_deep_field"]


def qdq(
    source: Builder, activations: str, weights: str, path: Path, opset: int = OPSET
) -> list[Feed]:
    """Static QDQ as recommended for QNN. Signed weights are per channel, unsigned per tensor.

    Below opset 21, 16-bit activations use the com.microsoft versions of Q and DQ.
    """
    with tempfile.TemporaryDirectory() as tmp:
        floats = Path(tmp, "model.onnx")
        feeds = source(floats)
        options = ort.SessionOptions()  # fold batch normalisation and constants first
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = folded = f"{tmp}/folded.onnx"
        model = onnx.version_converter.convert_version(onnx.load(floats), opset)
        ort.InferenceSession(model.SerializeToString(), options)
        model = onnx.load(folded)
        del model.opset_import[:]
        model.opset_import.append(helper.make_opsetid("", opset))
        model.ir_version = 10
        onnx.save(model, folded)

        (name,) = feeds[0]
        images = [photo(n).rotate(angle, expand=True) for n in CALIBRATION for angle in (0, 270)]
        samples = ({name: pixels(image)} for image in images)

        class Reader(quantization.CalibrationDataReader):
            def get_next(self) -> Feed | None:
                return next(samples, None)

        config = get_qnn_qdq_config(
            folded,
            Reader(),
            activation_type=quantization.QuantType[activations],
            weight_type=quantization.QuantType[weights],
            per_channel=weights == "QInt8",
        )
        quantization.quantize(folded, path, config)
    return feeds


def dynamic_int8(source: Builder, path: Path) -> list[Feed]:
    """7-bit weights: with 8, ONNX Runtime's AVX2 kernels saturate and give wrong outputs."""
    with tempfile.TemporaryDirectory() as tmp:
        floats = Path(tmp, "model.onnx")
        feeds = source(floats)
        quantization.quantize_dynamic(floats, path, per_channel=True, reduce_range=True)
    return feeds
