"""Files that mix K-quants, against ggml's own CPU backend."""

import pytest

from tests.e2e.program import ROOT
from tests.ggml.host import perplexity, score, splits
from zoo.llama_cpp import gguf_file


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gpt2", "smollm2-135m"])
def test_perplexity(name, tmp_path):
    """SmolLM2's rows are no multiple of 256, so most of its matrices become Q5_0."""
    flags = [(ROOT / "LICENSE").read_text(), 512, tmp_path, "--chunks", 3, "-v"]
    _, theirs = score(gguf_file(name, "Q4_K_M"), "none", *flags)
    _, ours = score(gguf_file(name, "Q4_K_M"), "TAP-CPU", *flags)
    print(f"{name}: {perplexity(ours)} against {perplexity(theirs)}, in {splits(ours)} splits")
    assert "TAP-CPU model buffer size" in ours.stderr and "MUL_MAT of" not in ours.stderr
    assert splits(ours) <= 3
    assert perplexity(ours) == pytest.approx(perplexity(theirs), rel=0.01)
