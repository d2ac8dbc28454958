"""Transformer encoders of fixed shape, for pictures and for speech."""

from functools import partial
from pathlib import Path

import numpy as np
from transformers import ViTForImageClassification, WhisperFeatureExtractor, WhisperModel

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
