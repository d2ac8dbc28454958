import numpy as np
import pytest
from tokenizers.pre_tokenizers import ByteLevel

from zoo.llama_cpp import quantise, write_llama

pytest.register_assert_rewrite("tests.ggml.host")

WIDTH, HIDDEN, HEADS, KV_HEADS, LAYERS = 128, 192, 4, 2, 2


def write_tiny(path, change=None):
    """A Llama with random weights and a token for each byte. `change` may edit the weights."""
    tokens = ["<s>", "</s>", *sorted(ByteLevel.alphabet()), "~~"]
    tokenizer = {
        "model": {"vocab": {token: i for i, token in enumerate(tokens)}, "merges": ["~ ~"]},
        "added_tokens": [{"content": token} for token in tokens[:2]],
    }
    config = {
        "max_position_embeddings": 1024,
        "hidden_size": WIDTH,
        "intermediate_size": HIDDEN,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": HEADS,
        "num_key_value_heads": KV_HEADS,
        "rms_norm_eps": 1e-5,
        "rope_theta": 10000.0,
        "bos_token_id": 0,
        "eos_token_id": 1,
    }
    narrow = WIDTH // HEADS * KV_HEADS
    layer = {
        "attn_norm": (WIDTH,),
        "attn_q": (WIDTH, WIDTH),
        "attn_k": (narrow, WIDTH),
        "attn_v": (narrow, WIDTH),
        "attn_output": (WIDTH, WIDTH),
        "ffn_norm": (WIDTH,),
        "ffn_gate": (HIDDEN, WIDTH),
        "ffn_up": (HIDDEN, WIDTH),
        "ffn_down": (WIDTH, HIDDEN),
    }
    shapes = {"token_embd": (len(tokens), WIDTH), "output": (len(tokens), WIDTH)}
    shapes["output_norm"] = (WIDTH,)
    shapes |= {f"blk.{i}.{name}": shape for i in range(LAYERS) for name, shape in layer.items()}
    random = np.random.default_rng(8)
    weights = {
        f"{name}.weight": random.normal(0, 1.3 / np.sqrt(shape[1]), shape)
        if len(shape) == 2
        else random.uniform(0.7, 1.3, shape)
        for name, shape in shapes.items()
    }
    if change:
        change(weights)
    write_llama(path, config, tokenizer, weights)
    return path


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """The tiny model's files, by type."""
    folder = tmp_path_factory.mktemp("tiny")
    files = {"F16": write_tiny(folder / "F16.gguf")}
    for kind in ["F32", "Q8_0", "Q4_0"]:
        files[kind] = folder / f"{kind}.gguf"
        quantise(files["F16"], files[kind], kind)
    return files
