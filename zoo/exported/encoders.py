"""Transformer encoders for pictures, speech and text."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import (
    AutoModel,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    DetrForObjectDetection,
    T5EncoderModel,
    ViTForImageClassification,
    WhisperFeatureExtractor,
    WhisperModel,
)

from zoo.exported.tracing import Traceable, export
from zoo.inputs import PHOTOS, SENTENCES, Feed, photo, pixels, speech


def vit_base(path: Path) -> list[Feed]:
    model = ViTForImageClassification.from_pretrained(
        "google/vit-base-patch16-224", attn_implementation="eager"
    )
    feeds = [{"pixel_values": pixels(photo(name), mean=0.5, std=0.5)} for name in PHOTOS]
    export(model, lambda x: model(x).logits, feeds[0], ["logits"], path)
    return feeds


def whisper_tiny_encoder(path: Path) -> list[Feed]:
    repo = "openai/whisper-tiny"
    model = WhisperModel.from_pretrained(repo, attn_implementation="eager").encoder
    mel = partial(WhisperFeatureExtractor.from_pretrained(repo), sampling_rate=16000)
    feeds = [{"mel": np.asarray(mel(speech(text)).input_features)} for text in SENTENCES[::2]]
    export(model, lambda x: model(x).last_hidden_state, feeds[0], ["hidden"], path)
    return feeds


def flan_t5_small_encoder(path: Path) -> list[Feed]:
    """Its last layers leave FP16's range. PyTorch's default exporter records the modules' names."""
    repo = "google/flan-t5-small"
    model = T5EncoderModel.from_pretrained(repo, attn_implementation="eager").eval()
    tokenizer = AutoTokenizer.from_pretrained(repo)
    feeds = [dict(tokenizer(text, return_tensors="np")) for text in SENTENCES]
    length = {1: torch.export.Dim("length", max=512)}
    torch.onnx.export(
        model,
        (),
        path,
        kwargs={name: torch.from_numpy(array) for name, array in feeds[0].items()},
        output_names=["hidden"],
        dynamic_shapes=dict.fromkeys(feeds[0], length),
        external_data=False,
        verbose=False,
    )
    return feeds


def export_by_default(
    model: torch.nn.Module, function: Any, feed: Feed, output: str, path: Path, axis: str = ""
) -> None:
    """With PyTorch's default exporter. `axis` names every input's second axis, left open."""
    open_axes = ({1: torch.export.Dim(axis, max=512)} if axis else None,) * len(feed)
    torch.onnx.export(
        Traceable(model, function).eval(),
        tuple(map(torch.from_numpy, feed.values())),
        path,
        input_names=list(feed),
        output_names=[output],
        dynamic_shapes=(open_axes,),
        external_data=False,
        verbose=False,
    )


def distilbert(path: Path, is_traced: bool = False) -> list[Feed]:
    """With the attention that the library chooses, which guards its Softmax against NaN."""
    repo = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    model = AutoModelForSequenceClassification.from_pretrained(repo)
    tokenize = partial(AutoTokenizer.from_pretrained(repo), return_tensors="np")
    tokens = [tokenize(SENTENCES[0], padding="max_length", max_length=32), tokenize(SENTENCES[1])]
    feeds = [{name: each[name] for name in ("input_ids", "attention_mask")} for each in tokens]

    def logits(ids: torch.Tensor, mask: torch.Tensor) -> Any:
        return model(ids, mask).logits

    if is_traced:
        export(model, logits, feeds[0], ["logits"], path, {name: {1: "seq"} for name in feeds[0]})
    else:
        export_by_default(model, logits, feeds[0], "logits", path, "seq")
    return feeds


def dinov2_small(path: Path, is_traced: bool = False) -> list[Feed]:
    model = AutoModel.from_pretrained("facebook/dinov2-small")
    feeds = [{"pixel_values": pixels(photo(name))} for name in PHOTOS[:1]]
    if is_traced:
        export(model, lambda x: model(x).pooler_output, feeds[0], ["features"], path)
    else:
        export_by_default(model, lambda x: model(x).pooler_output, feeds[0], "features", path)
    return feeds


distilbert_traced = partial(distilbert, is_traced=True)
dinov2_small_traced = partial(dinov2_small, is_traced=True)


def detr(path: Path) -> list[Feed]:
    """A detector that ends by keeping the boxes whose scores pass a threshold."""
    model = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")

    def detect(image: torch.Tensor) -> Any:
        found = model(image)
        scores, labels = found.logits[0].softmax(-1)[:, :-1].max(-1)
        kept = scores > 0.9
        return scores[kept], labels[kept], found.pred_boxes[0][kept]

    feeds = [{"image": pixels(photo("coffee"), (256, 320))}]
    export(model, detect, feeds[0], ["scores", "labels", "boxes"], path, {"scores": {0: "found"}})
    return feeds
