"""Paraformer speech recognisers, from FunASR's definitions, with seeded RANDOM weights."""

import importlib
import importlib.util
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import WhisperFeatureExtractor

from zoo.exported.tracing import export
from zoo.inputs import SENTENCES, Feed, speech
from zoo.reference import reference

KERNEL = 11  # of the decoder's memory blocks, whose caches hold one step fewer


def funasr(module: str) -> Any:
    """Imports one FunASR module, skipping the package's __init__, which imports all of them."""
    if "funasr" not in sys.modules:
        spec = importlib.util.find_spec("funasr")
        if spec is None:
            raise ModuleNotFoundError("FunASR is missing; see requirements/funasr.txt")
        sys.modules["funasr"] = importlib.util.module_from_spec(spec)
    return importlib.import_module(f"funasr.models.{module}")


def sanm_decoder(layers: int) -> Any:
    depth = {"num_blocks": layers, "att_layer_num": layers}
    return funasr("paraformer.decoder").ParaformerSANMDecoder(
        8404, 512, kernel_size=KERNEL, **depth
    )


def streaming_decoder(path: Path) -> list[Feed]:
    """The decoder at Paraformer-large size, on random inputs. Each call takes the last's caches.

    Its masks are Range(max(lengths)), so their shapes depend on the content of an input.
    """
    layers = 16
    torch.manual_seed(0)
    decoder = funasr("paraformer.decoder").ParaformerSANMDecoderOnlineExport(sanm_decoder(layers))

    def forward(*inputs: Any) -> tuple[Any, ...]:
        scores, caches = decoder(*inputs)
        logits = scores.log_softmax(-1)
        return logits, logits.argmax(-1), *caches

    rng = np.random.default_rng(0)
    feeds: list[Feed] = [
        {
            "memory": rng.standard_normal((1, frames, 512), np.float32),
            "memory_lengths": np.array([frames], np.int32),
            "embeds": rng.standard_normal((1, tokens, 512), np.float32),
            "embeds_lengths": np.array([tokens], np.int32),
        }
        for tokens, frames in [(3, 17), (13, 70), (13, 70), (2, 12), (5, 28)]
    ]
    in_caches = [f"in_cache_{layer}" for layer in range(layers)]
    out_caches = [f"out_cache_{layer}" for layer in range(layers)]
    caches = dict.fromkeys(in_caches, np.zeros((1, 512, KERNEL - 1), np.float32))
    axes = {name: {1: "tokens"} for name in ("embeds", "logits", "token_ids")}
    axes |= {"memory": {1: "frames"}}
    export(decoder, forward, feeds[0] | caches, ["logits", "token_ids", *out_caches], path, axes)

    session = reference(path)
    for feed in feeds:
        feed |= caches
        caches = dict(zip(in_caches, session.run(out_caches, feed), strict=True))
    return feeds


def whole(path: Path) -> list[Feed]:
    """A shallow whole Paraformer (4 + 2 layers), on real features.

    Its predictor chooses the number of tokens, so equal input shapes give unequal output shapes.
    """
    torch.manual_seed(0)
    sanm, cif = funasr("sanm.encoder"), funasr("paraformer.cif_predictor")
    encoder = sanm.SANMEncoderExport(sanm.SANMEncoder(560, 512, num_blocks=4, input_layer="pe"))
    predictor = cif.CifPredictorV2Export(cif.CifPredictorV2(512, 1, 1, tail_threshold=0.45))
    predictor.cif_output.weight.data *= 8  # so that the token count varies with the speech
    predictor.cif_output.bias.data -= 1
    decoder = funasr("paraformer.decoder").ParaformerSANMDecoderExport(sanm_decoder(2))

    def forward(features: Any, lengths: Any) -> tuple[Any, Any]:
        memory, _ = encoder(features, lengths)
        embeds, count, *_ = predictor(memory, encoder.make_pad_mask(lengths)[:, None])
        return decoder(memory, lengths, embeds, count.int())[0].log_softmax(-1), count.int()

    def feed(text: str, frames: int) -> Feed:
        mel = WhisperFeatureExtractor()(speech(text), sampling_rate=16000).input_features[0].T
        stacked = np.stack([mel[6 * i : 6 * i + 7].ravel() for i in range(frames)])
        return {"speech": stacked[None], "speech_lengths": np.array([frames], np.int32)}

    feeds = [*(feed(text, 50) for text in SENTENCES), feed(SENTENCES[1], 14)]
    model = torch.nn.ModuleDict({"encoder": encoder, "predictor": predictor, "decoder": decoder})
    axes = {"speech": {1: "frames"}, "logits": {1: "tokens"}}
    export(model, forward, feeds[0], ["logits", "token_num"], path, axes)
    return feeds
