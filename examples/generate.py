"""Greedy generation with a decoder whose attention is GroupQueryAttention.

The caches and the mask keep one length, so the NPU builds one graph for the prompt and one for all
the steps. Usage: generate.py MODEL cpu|qnn HEAD_SIZE COUNT TOKEN...
"""

import sys
from collections.abc import Iterator

import numpy as np

import tensortap


def generate(
    session: tensortap.Session, head_size: int, prompt: list[int], count: int
) -> Iterator[np.ndarray]:
    """Gives the scores for each new token, and goes on from the best."""
    capacity = len(prompt) + count
    caches = {
        port.name: np.zeros((1, port.shape[1], capacity, head_size), np.float32)  # type: ignore
        for port in session.get_inputs()
        if port.name.startswith("past_key_values")
    }
    in_place = {name.replace("past_key_values", "present"): each for name, each in caches.items()}
    mask, tokens = np.zeros((1, capacity), np.int64), prompt
    for length in range(len(prompt), capacity):
        mask[0, :length] = 1
        inputs = {"input_ids": np.array([tokens], np.int64), "attention_mask": mask, **caches}
        scores = session.run(None, inputs, out=in_place)[0][0, -1]
        yield scores
        tokens = [int(scores.argmax())]


if __name__ == "__main__":
    head_size, count, *prompt = map(int, sys.argv[3:])
    session = tensortap.Session(sys.argv[1], backend="qnn" if sys.argv[2] == "qnn" else "cpu")
    print(*(scores.argmax() for scores in generate(session, head_size, prompt, count)))
