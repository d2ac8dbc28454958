"""SmolLM2-135M-Instruct, against ggml's own CPU backend."""

import numpy as np
import pytest

from tests.e2e.program import ROOT
from tests.ggml.host import RELEASE, TEXT, complete, graphs_prepared, perplexity, score, splits
from zoo.llama_cpp import smollm

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("kind", ["Q8_0", "Q4_0"])]

CLEAR_MARGIN = 0.5  # in log-probability, between the first token and the second


def test_perplexity_on_the_cpu(kind, tmp_path):
    text = (ROOT / "LICENSE").read_text() * 2
    flags = [text, 512, tmp_path, "--chunks", 8, "-v"]
    _, theirs = score(smollm(kind), "none", *flags)
    _, ours = score(smollm(kind), "TAP-CPU", *flags)
    print(f"{kind}: {perplexity(ours)} against {perplexity(theirs)}, in {splits(ours)} splits")
    assert "TAP-CPU model buffer size" in ours.stderr
    assert splits(ours) <= 3
    assert perplexity(ours) == pytest.approx(perplexity(theirs), rel=0.01)


def test_top_tokens_on_the_npu(kind, tmp_path):
    flags = [TEXT * 4, 64, tmp_path, "--chunks", 2, "-v"]
    expected, _ = score(smollm(kind), "none", *flags)
    actual, done = score(smollm(kind), "TAP-HTP", *flags)
    ranked = np.sort(expected, axis=1)
    clear = ranked[:, -1] - ranked[:, -2] > CLEAR_MARGIN
    same = actual.argmax(axis=1) == expected.argmax(axis=1)
    print(f"{kind}: {same.sum()} of {len(same)} agree, {same[clear].sum()} of {clear.sum()} clear")
    assert "TAP-HTP model buffer size" in done.stderr
    assert splits(done) <= 3
    assert clear.sum() > 20 and same[clear].all()


def test_decoding_on_the_npu(kind):
    prompt = "Monday, Tuesday, Wednesday,"
    done = complete(smollm(kind), "TAP-HTP", prompt, 5, env={**RELEASE, "TENSORTAP_VERBOSE": 1})
    assert done.stdout == complete(smollm(kind), "none", prompt, 5).stdout
    assert "Thursday, Friday" in done.stdout
    assert graphs_prepared(done) == 2
