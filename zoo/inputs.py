"""The pictures, sentences and speech that the models are given."""

import io
import subprocess
import wave
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import skimage.data
from PIL import Image, ImageOps
from scipy.signal import resample_poly

Feed = dict[str, np.ndarray]
Builder = Callable[[Path], list[Feed]]  # writes the model to the path and returns its inputs

PHOTOS = ["chelsea", "coffee", "astronaut"]
SENTENCES = [
    "The quick brown fox jumps over the lazy dog.",
    "Good morning.",
    "When the storm had passed, the harbour master walked along the pier, counted the boats "
    "that were still afloat, and wrote their names in a small green notebook.",
]


def photo(name: str) -> Image.Image:
    return Image.fromarray(getattr(skimage.data, name)()).convert("RGB")


def pixels(
    image: Image.Image,
    size: tuple[int, int] = (224, 224),
    mean: Any = (0.485, 0.456, 0.406),
    std: Any = (0.229, 0.224, 0.225),
) -> np.ndarray:
    """Centre crop to (width, height), normalised, as 1x3xHxW."""
    scaled = (np.asarray(ImageOps.fit(image, size)) / 255 - mean) / std
    return np.ascontiguousarray(scaled.transpose(2, 0, 1)[None], np.float32)


def speech(text: str, rate: int = 16000) -> np.ndarray:
    data = subprocess.check_output(["espeak-ng", "-v", "en-us", "--stdout", text])
    with wave.open(io.BytesIO(data)) as wav:
        samples = np.frombuffer(wav.readframes(wav.getnframes()), np.int16) / 32768
        return resample_poly(samples, rate, wav.getframerate()).astype(np.float32)


def phonemes(text: str, voice: str) -> str:
    ipa = subprocess.check_output(["espeak-ng", "-q", "--ipa", "-v", voice, text]).decode()
    return ", ".join(ipa.strip().splitlines()) + "."
