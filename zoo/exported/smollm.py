"""SmolLM2, a small language model with a key-value cache."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM, DynamicCache

from zoo.exported.tracing import export
from zoo.inputs import SENTENCES, Feed
from zoo.reference import reference

REPO = "HuggingFaceTB/SmolLM2-135M-Instruct"


def conversation(path: Path) -> list[Feed]:
    """Prefill with an empty cache, then two greedy decode steps."""
    session = reference(path)
    names = [i.name for i in session.get_inputs()]
    pasts = [name for name in names if name.startswith("past")]
    presents = [name.replace("past_key_values", "present") for name in pasts]
    chat = (
        f"<|im_start|>user\n{' '.join(SENTENCES)} What did the harbour master count?<|im_end|>\n"
        "<|im_start|>assistant\n"
    )
    tokenizer = Tokenizer.from_file(hf_hub_download(REPO, "tokenizer.json"))
    ids = np.array([tokenizer.encode(chat).ids], np.int64)
    cache = [np.zeros((1, 3, 0, 64), np.float32)] * len(pasts)
    feeds: list[Feed] = []
    for _ in range(3):
        start, end = cache[0].shape[2], cache[0].shape[2] + ids.size
        feed: Feed = {
            "input_ids": ids,
            "attention_mask": np.ones((1, end), np.int64),
            "position_ids": np.arange(start, end)[None],
            **dict(zip(pasts, cache, strict=True)),
        }
        feeds.append({name: feed[name] for name in names})
        logits, *cache = session.run(["logits", *presents], feeds[-1])
        ids = logits[:, -1:].argmax(-1)
    return feeds


def float32(path: Path) -> list[Feed]:
    """Standard operators only; one graph serves both prefill and decode."""
    model = AutoModelForCausalLM.from_pretrained(
        REPO, dtype=torch.float32, attn_implementation="eager"
    )

    def forward(ids: Any, mask: Any, positions: Any, *past: Any) -> tuple[Any, ...]:
        cache = DynamicCache(zip(past[::2], past[1::2], strict=True))
        causal = torch.arange(mask.shape[1]) <= positions[:, None, :, None]
        bias = torch.where(causal & (mask[:, None, None] != 0), 0.0, torch.finfo().min)
        logits = model(ids, bias, positions, cache, use_cache=True).logits
        return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))

    slots = [f"{layer}.{kind}" for layer in range(30) for kind in ("key", "value")]
    feed = {
        "input_ids": np.array([[504, 2365, 6354]]),
        "attention_mask": np.ones((1, 5), np.int64),
        "position_ids": np.array([[2, 3, 4]]),
        **{f"past_key_values.{slot}": np.zeros((1, 3, 2, 64), np.float32) for slot in slots},
    }
    axes = {name: {1: "sequence"} for name in ("input_ids", "position_ids", "logits")}
    axes |= {"attention_mask": {1: "total"}}
    axes |= {f"past_key_values.{slot}": {2: "past"} for slot in slots}
    axes |= {f"present.{slot}": {2: "total"} for slot in slots}
    export(model, forward, feed, ["logits", *(f"present.{slot}" for slot in slots)], path, axes)
    return conversation(path)


def q4(path: Path) -> list[Feed]:
    """From ONNX Runtime GenAI's model builder: 4-bit weights and fused com.microsoft operators."""
    with tempfile.TemporaryDirectory() as tmp:
        for file in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"):
            Path(tmp, file).symlink_to(hf_hub_download(REPO, file))
        # torch goes first: conda's build needs its own libstdc++ loaded before the system's.
        module = "onnxruntime_genai.models.builder"
        start = f"import torch, runpy; runpy.run_module('{module}', run_name='__main__')"
        builder = [sys.executable, "-c", start, "-i", tmp]
        options = ["-o", f"{tmp}/out", "-c", f"{tmp}/cache", "-p", "int4", "-e", "cpu"]
        subprocess.run([*builder, *options, "--extra_options", "hf_token=false"], check=True)
        onnx.save(onnx.load(f"{tmp}/out/model.onnx"), path)  # inlines the external weights
    return conversation(path)
