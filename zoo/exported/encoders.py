"""Transformer encoders for pictures, speech and text."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from transformers import (
    AutoTokenizer,
    T5EncoderModel,
    ViTForImageClassification,
    WhisperFeatureExtractor,
    WhisperModel,
)

from zoo.exported.tracing import export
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
