"""Llama models as GGUF files, and the llama.cpp programs that `scripts/setup.sh llama` installs.

`python -m zoo.llama_cpp Q4_0` builds SmolLM2-135M-Instruct in that type, and prints its path.
"""

import argparse
import json
import re
import subprocess
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import safetensors
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers.pre_tokenizers import ByteLevel

from zoo.cache import cache, cached

PROGRAMS = cache() / "llama.cpp/programs/bin"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
TYPES = ["F16", "Q8_0", "Q4_0", "Q4_K_M"]


def write_vocabulary(
    writer: gguf.GGUFWriter, tokenizer: dict[str, Any], splitter: str = "smollm"
) -> None:
    """`tokenizer` is a tokenizer.json of the byte-pair kind."""
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_add_bos_token(False)


def write_llama(
    path: Path,
    config: dict[str, Any],
    tokenizer: dict[str, Any],
    weights: dict[str, np.ndarray],
    template: str | None = None,
) -> None:
    """Takes a config.json, and weights under GGUF's names. Matrices become float16."""
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    if template:
        writer.add_chat_template(template)
    write_vocabulary(writer, tokenizer)
    write_weights(writer, weights)


def write_weights(writer: gguf.GGUFWriter, weights: dict[str, np.ndarray]) -> None:
    for name, values in weights.items():
        is_matrix = values.ndim == 2 and "position" not in name
        writer.add_tensor(name, values.astype(np.float16 if is_matrix else np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantise(source: Path, target: Path, kind: str) -> None:
    subprocess.run(
        [PROGRAMS / "llama-quantize", source, target, kind], check=True, capture_output=True
    )


def smollm_weights(config: dict[str, Any]) -> dict[str, np.ndarray]:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    width = config["hidden_size"] // config["num_attention_heads"]
    file = Path(hf_hub_download(SMOLLM, "model.safetensors"))
    weights = {}
    for name, tensor in sorted(safetensors.deserialize(file.read_bytes())):
        bfloats = np.frombuffer(tensor["data"], np.uint16).reshape(tensor["shape"])
        values = (bfloats.astype(np.uint32) << 16).view(np.float32)
        if re.search("[qk]_proj", name):
            # llama.cpp rotates neighbours, where the original takes one from each half of a head.
            halves = values.reshape(-1, 2, width // 2, values.shape[1])
            values = halves.swapaxes(1, 2).reshape(values.shape)
        weights[str(names.get_name(name, try_suffixes=[".weight"]))] = values
    return weights


def write_smollm(path: Path) -> None:
    config, tokenizer, chat = (
        json.loads(Path(hf_hub_download(SMOLLM, f"{name}.json")).read_text())
        for name in ["config", "tokenizer", "tokenizer_config"]
    )
    write_llama(path, config, tokenizer, smollm_weights(config), chat["chat_template"])


def write_gpt2(path: Path) -> None:
    """Its rows are multiples of 256, as K-quants need."""
    repo, writer = "openai-community/gpt2", gguf.GGUFWriter(path, "gpt2")
    writer.add_context_length(1024)
    writer.add_embedding_length(768)
    writer.add_block_count(12)
    writer.add_feed_forward_length(3072)
    writer.add_head_count(12)
    writer.add_layer_norm_eps(1e-5)
    tokenizer = json.loads(Path(hf_hub_download(repo, "tokenizer.json")).read_text())
    write_vocabulary(writer, tokenizer, "gpt-2")
    names, weights = gguf.get_tensor_name_map(gguf.MODEL_ARCH.GPT2, 12), {}
    for name, values in load_file(hf_hub_download(repo, "model.safetensors")).items():
        if not name.endswith(".attn.bias"):
            renamed = str(names.get_name(f"transformer.{name}", try_suffixes=[".weight", ".bias"]))
            weights[renamed] = np.ascontiguousarray(values.T if name[0] == "h" else values)
    write_weights(writer, weights)


def write_seeded(path: Path) -> None:
    """Four layers as wide as those of a billion weights, with a token for each byte."""
    width, hidden, tokens = 2048, 8192, 16384
    sizes = {"hidden_size": width, "intermediate_size": hidden, "max_position_embeddings": 1024}
    counts = {"num_hidden_layers": 4, "num_attention_heads": 32, "num_key_value_heads": 8}
    rest = {"rms_norm_eps": 1e-5, "rope_theta": 1e4, "bos_token_id": 0, "eos_token_id": 1}
    words = [*sorted(ByteLevel.alphabet()), "~~", *(f"<{i}>" for i in range(tokens - 257))]
    model = {"vocab": {word: i for i, word in enumerate(words)}, "merges": ["~ ~"]}
    layer = {"attn_q": width, "attn_k": width // 4, "attn_v": width // 4, "attn_output": width}
    layer |= {"ffn_gate": hidden, "ffn_up": hidden, "ffn_down": width}
    rows = {f"blk.{i}.{name}": count for i in range(4) for name, count in layer.items()}
    pool = np.random.default_rng(0).normal(0, 0.02, width * tokens).astype(np.float16)
    weights: dict[str, np.ndarray] = {}
    for name, count in (rows | {"token_embd": tokens, "output": tokens}).items():
        depth = hidden if name.endswith("down") else width
        weights[f"{name}.weight"] = pool[: count * depth].reshape(count, depth)
    norms = ["output", *(f"blk.{i}.{part}" for i in range(4) for part in ("attn", "ffn"))]
    weights |= {f"{name}_norm.weight": np.ones(width, np.float16) for name in norms}
    write_llama(path, sizes | counts | rest, {"model": model, "added_tokens": []}, weights)


WRITERS = {"smollm2-135m": write_smollm, "gpt2": write_gpt2, "seeded": write_seeded}


def gguf_file(name: str, kind: str) -> Path:
    """One of the models of WRITERS, in a type of llama-quantize's, built on first need."""

    def build(path: Path) -> None:
        partial = path.with_suffix(".partial")
        if kind == "F16":
            WRITERS[name](partial)
        else:
            quantise(gguf_file(name, "F16"), partial, kind)
        partial.rename(path)

    return cached(f"{name}-{kind}.gguf", build)


def smollm(kind: str) -> Path:
    return gguf_file("smollm2-135m", kind)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m zoo.llama_cpp", description=__doc__)
    parser.add_argument("type", choices=TYPES)
    print(smollm(parser.parse_args().type))
