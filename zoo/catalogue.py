"""The list of models, and the cache that they are built into."""

from functools import partial
from pathlib import Path

from zoo.cache import cached, staged
from zoo.classifiers import mobilenetv2_random, resnet
from zoo.data_sets import write_data_set
from zoo.inputs import Builder
from zoo.mnn.cases import CONVERSIONS, write_converted
from zoo.published import minilm, piper, pplcnet, silero_vad
from zoo.quantised import dynamic_int8, qdq
from zoo.reference import reference
from zoo.torch_environment import exported

resnet18 = partial(resnet, "timm/resnet18.a1_in1k")
smollm = exported("smollm", "float32")
BUILDERS: dict[str, Builder] = {
    "resnet18": resnet18,
    "resnet18-qdq-u8s8": partial(qdq, resnet18, "QUInt8", "QInt8"),
    "resnet18-qdq-u8u8": partial(qdq, resnet18, "QUInt8", "QUInt8"),
    "resnet18-qdq-u16s8": partial(qdq, resnet18, "QUInt16", "QInt8", opset=21),
    "resnet50": partial(resnet, "timm/resnet50.a1_in1k"),
    "pplcnet": pplcnet,
    "pplcnet-qdq-u8s8": partial(qdq, pplcnet, "QUInt8", "QInt8"),
    "pplcnet-qdq-u8u8": partial(qdq, pplcnet, "QUInt8", "QUInt8"),
    "pplcnet-qdq-u16s8": partial(qdq, pplcnet, "QUInt16", "QInt8"),
    "mobilenetv2-random": mobilenetv2_random,
    "mobilenetv2-random-qdq-u8s8": partial(qdq, mobilenetv2_random, "QUInt8", "QInt8"),
    "minilm": partial(minilm, "onnx/model.onnx"),
    "minilm-int8": partial(minilm, "onnx/model_quantized.onnx"),
    "piper": piper,
    "silero-vad": silero_vad,
    "vit-base": exported("encoders", "vit_base"),
    "distilbert": exported("encoders", "distilbert"),
    "distilbert-traced": exported("encoders", "distilbert_traced"),
    "dinov2-small": exported("encoders", "dinov2_small"),
    "dinov2-small-traced": exported("encoders", "dinov2_small_traced"),
    "detr": exported("encoders", "detr"),
    "whisper-tiny-encoder": exported("encoders", "whisper_tiny_encoder"),
    "flan-t5-small-encoder": exported("encoders", "flan_t5_small_encoder"),
    "smollm2-135m": smollm,
    "smollm2-135m-int8": partial(dynamic_int8, smollm),
    "smollm2-135m-q4": exported("smollm", "q4"),
    "paraformer-decoder-random": exported("paraformer", "streaming_decoder"),
    "paraformer-random": exported("paraformer", "whole"),
}
NAMES = [*BUILDERS, *CONVERSIONS]


def write_case(builder: Builder, folder: Path) -> None:
    feeds = builder(folder / "model.onnx")
    session = reference(folder / "model.onnx")
    for n, feed in enumerate(feeds):
        inputs = {i.name: feed[i.name] for i in session.get_inputs()}
        outputs = zip((o.name for o in session.get_outputs()), session.run(None, feed), strict=True)
        write_data_set(folder / f"test_data_set_{n}", inputs, dict(outputs))


def build(name: str, folder: Path) -> None:
    with staged(folder) as staging:
        if name in CONVERSIONS:
            write_converted(CONVERSIONS[name], case(CONVERSIONS[name].original), staging)
        else:
            write_case(BUILDERS[name], staging)


def case(name: str) -> Path:
    """The model's case folder, built first if the cache lacks it."""
    return cached(name, partial(build, name))
