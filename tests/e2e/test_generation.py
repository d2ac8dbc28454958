"""ONNX decoders: the examples that generate over caches of fixed capacity, and the debugger."""

import os
import sys
from pathlib import Path

import numpy as np
import pytest

import tensortap as tap
from examples.generate import generate
from tests.cases.kit import MICROSOFT, Case, f32, i64, normal, run_peer
from tests.e2e.program import RAW_NPU, ROOT, SANITIZERS, execute, tensortap
from tests.package.counters import plans_built
from zoo.catalogue import case

DECODER = """(int64[1,n] input_ids, int64[1,all] attention_mask,
    float[1,2,past,16] past_key_values_k, float[1,2,past,16] past_key_values_v)
    => (logits, present_k, present_v) {
    x = Gather(table, input_ids)
    k = MatMul(x, wk)
    v = MatMul(x, wv)
    length = ReduceSum <keepdims = 0> (attention_mask, one)
    before = Sub(length, one)
    last = Cast <to = 6> (before)
    sizes = Shape <start = 1> (attention_mask)
    total = Cast <to = 6> (sizes)
    y, present_k, present_v = com.microsoft.GroupQueryAttention <num_heads = 4, kv_num_heads = 2>
        (x, k, v, past_key_values_k, past_key_values_v, last, total)
    logits = MatMul(y, head)
}"""


@pytest.mark.parametrize("backend", ["cpu", "qnn"])
def test_both_examples(backend, write):
    weights = {"wk": normal(64, 32) / 16, "wv": normal(64, 32, seed=1), "head": normal(64, 50) / 64}
    decoder = Case(DECODER, domains=MICROSOFT, table=normal(50, 64), one=i64([1]), **weights)
    model, tokens = write(decoder) / "model.onnx", [3, 1, 4]
    empty = dict.fromkeys(["past_key_values_k", "past_key_values_v"], np.zeros((1, 2, 0, 16), "f4"))
    session = tap.Session(model, backend=backend)
    for scores in generate(session, 16, tokens[:], 6):
        whole = {"input_ids": i64([tokens]), "attention_mask": i64([[1] * len(tokens)]), **empty}
        np.testing.assert_allclose(scores, run_peer(decoder.model, whole)[0][0, -1], atol=2e-2)
        tokens.append(scores.argmax())
    assert {each.backend for each in session.placements() if "Attention" in each.op} == {backend}
    program = ROOT / "build/sanitizers/bin/generate"
    printed = execute(
        program, model, backend, 16, 6, *tokens[:3], env=os.environ | SANITIZERS
    ).stdout
    assert printed.split("\n")[0].split() == [str(token) for token in tokens[3:]]
    assert "\n2 plans" in printed
    script = [sys.executable, ROOT / "examples/generate.py", model, backend, 16, 6, *tokens[:3]]
    printed = execute(*script, env=os.environ | {"PYTHONPATH": str(ROOT / "build/python")}).stdout
    assert printed.split()[-6:] == [str(token) for token in tokens[3:]]


def log_softmax(scores):
    return scores - np.logaddexp.reduce(scores, -1, keepdims=True)


def test_the_debugger_names_the_first_token_and_layer_that_diverge(write):
    """Token 9 has a sum for which HTP's Div gives 0."""
    nodes = """x = Gather(table, ids) sizes = Abs(x) total = ReduceSum(sizes, last)
        share = Div(x, total) logits = MatMul(share, head)"""
    table = normal(10, 32) * f32([1] * 9 + [1000])[:, None]
    constants = {"table": table, "last": i64([-1]), "head": normal(32, 40) * 9}
    decoder = Case(f"(int64[1,n] ids) => (logits) {{{nodes}}}", **constants)
    for ids in ([1, 2, 3], [4, 9, 5], [9, 6, 7]):
        decoder.ask_peer(ids=i64([ids]))
    folder = write(decoder)
    report = tensortap.json("debug", folder, *RAW_NPU, status=1)["decoder"]
    assert (report["first_token"], report["first_sample"]) == (4, 1)
    assert report["first_layer"] == "Div_share"
    assert (report["token_count"], report["same_top_count"]) == (9, 7)
    right = log_softmax(run_peer(decoder.model, {"ids": i64([[9]])})[0])
    divergence = (np.exp(right) * (right + np.log(40))).sum()
    assert report["largest_divergence"] == pytest.approx(divergence, rel=1e-3)
    assert report["mean_divergence"] == pytest.approx(2 / 9 * divergence, rel=1e-3)
    words = tensortap("debug", folder, "--backend", "qnn").stdout
    assert "the top token is right for 9 of 9" in words and "Diverges" not in words


@pytest.mark.slow
def test_smollm_on_the_npu():
    model, prompt = case("smollm2-135m-q4") / "model.onnx", [504, 3575, 282, 4649, 314]
    session, tokens, megabytes = tap.Session(model, backend="qnn"), prompt[:], []
    exact, clear = tap.Session(model), 0
    for scores in generate(session, 64, prompt, 16):
        megabytes.append(int(Path("/proc/self/statm").read_text().split()[1]) / 256)
        (wanted,) = generate(exact, 64, tokens, 1)
        second, first = np.sort(wanted)[-2:]
        clear += first - second > 0.5
        assert scores.argmax() == wanted.argmax() or first - second <= 0.5
        tokens.append(int(scores.argmax()))
    print(f"{clear} clear tokens; {megabytes[1]:.0f} MB, and then at most {max(megabytes):.0f}")
    assert clear >= 8 and max(megabytes) < 1.05 * megabytes[1]
    assert {each.backend for each in session.placements() if "Attention" in each.op} == {"qnn"}
    assert plans_built(session) == 2
