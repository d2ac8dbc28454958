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

from zoo.cache import cache, cached

PROGRAMS = cache() / "llama.cpp/programs/bin"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
TYPES = ["F16", "Q8_0", "Q4_0"]


def write_vocabulary(writer: gguf.GGUFWriter, tokenizer: dict[str, Any]) -> None:
    """`tokenizer` is a tokenizer.json of the byte-pair kind."""
    vocabulary = tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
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
    for name, values in weights.items():
        writer.add_tensor(name, values.astype(np.float16 if values.ndim == 2 else np.float32))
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


def smollm(kind: str) -> Path:
    """The model in one of TYPES, built on first need."""

    def build(path: Path) -> None:
        partial = path.with_suffix(".partial")
        if kind == "F16":
            write_smollm(partial)
        else:
            quantise(smollm("F16"), partial, kind)
        partial.rename(path)

    return cached(f"smollm2-135m-{kind}.gguf", build)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m zoo.llama_cpp", description=__doc__)
    parser.add_argument("type", choices=TYPES)
    print(smollm(parser.parse_args().type))
