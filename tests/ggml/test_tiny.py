"""A tiny Llama on both devices, against ggml's own CPU backend."""

import re

import numpy as np
import pytest

from tests.devices.thin import SM8650, Thin
from tests.ggml.host import (
    DEVICES,
    RELEASE,
    TEXT,
    complete,
    graphs_prepared,
    run,
    sanitized,
    score,
    splits,
)
from zoo.llama_cpp import quantise

# In log-probability. With blocks, ggml rounds activations to 8 bits, and the NPU does not.
BOUNDS = {"F32": 0.05, "F16": 0.05, "Q8_0": 0.25, "Q4_0": 0.25}


def check(tiny, device, kind, flags, folder, bound):
    expected, _ = score(tiny[kind], "none", TEXT, 48, folder, *flags)
    actual, done = score(tiny[kind], device, TEXT, 48, folder, "-v", *flags, env=sanitized())
    assert f"{device} model buffer size" in done.stderr
    assert expected.std(axis=0).mean() > 0.5, "the text must matter"
    assert np.abs(actual - expected).max() < bound
    return done


@pytest.mark.parametrize("kind", BOUNDS)
@pytest.mark.parametrize("device", DEVICES)
def test_each_type_of_weight(device, kind, tiny, tmp_path):
    assert splits(check(tiny, device, kind, [], tmp_path, BOUNDS[kind])) == 2


@pytest.mark.parametrize(
    "flags",
    [
        "-ub 7",
        "-fa off",
        "-ngl 2",
        "-nkvo",
        "-b 96",
        "--rope-scaling yarn --rope-scale 4",
        "-ctk f32 -ctv f32",
    ],
)
@pytest.mark.parametrize("device", DEVICES)
def test_other_graphs(device, flags, tiny, tmp_path):
    check(tiny, device, "F16", flags.split(), tmp_path, BOUNDS["F16"])


@pytest.mark.parametrize("device", DEVICES)
def test_a_quantised_cache(device, tiny, tmp_path):
    check(tiny, device, "F16", ["-ctk", "q8_0", "-ctv", "q8_0"], tmp_path, BOUNDS["Q8_0"])


@pytest.mark.parametrize("kind", ["q8_0", "q4_0"])
def test_a_quantised_cache_leaves_one_graph_for_the_prompt_and_one_for_the_steps(kind, tiny):
    env, flags = {**sanitized(), "TENSORTAP_VERBOSE": 1}, ["-ctk", kind, "-ctv", kind]
    assert graphs_prepared(complete(tiny["F16"], "TAP-CPU", "The river", 9, *flags, env=env)) == 2


def test_the_npu_reads_the_cache_where_it_lies(tiny, tmp_path):
    thin = Thin(tmp_path)
    env = RELEASE | thin.env(chip=SM8650, shares="1")
    text = complete(tiny["F16"], "TAP-HTP", "The river", 4, env=env).stdout
    assert text == complete(tiny["F16"], "TAP-HTP", "The river", 4).stdout
    # The keys and values of both layers are among them.
    assert thin.lines("execute") == ["16 of 17 shared"] * 4


@pytest.mark.parametrize("kind", ["Q5_1", "IQ4_NL", "BF16"])
def test_more_types_of_weight(kind, tiny, tmp_path):
    quantise(tiny["F16"], tmp_path / "model.gguf", kind)
    models = {kind: tmp_path / "model.gguf"}
    assert splits(check(models, "TAP-CPU", kind, [], tmp_path, BOUNDS["Q4_0"])) <= 3


def test_other_types_of_weight_stay_with_ggml_and_are_logged_once(tiny, tmp_path):
    models = {"other": tmp_path / "other.gguf"}
    run("llama-quantize", "--tensor-type", "ffn_up=mxfp4", tiny["F16"], models["other"], "Q8_0")
    done = check(models, "TAP-CPU", "other", [], tmp_path, BOUNDS["Q4_0"])
    assert splits(done) > 3
    assert done.stderr.count("MUL_MAT of mxfp4 is left to ggml") == 1


@pytest.mark.parametrize("device", ["TAP-CPU", pytest.param("TAP-HTP", marks=pytest.mark.slow)])
def test_decoding_prepares_a_graph_only_when_the_cache_steps_up(device, tiny):
    env = {**sanitized(), "TENSORTAP_VERBOSE": 1}
    graphs = [
        graphs_prepared(complete(tiny["Q8_0"], device, "x" * 240, count, "-c", 1024, env=env))
        for count in (2, 16, 24)
    ]
    assert graphs == [2, 2, 3]


def test_only_the_rotary_tables_are_left_to_the_cpu(tiny):
    done = complete(tiny["Q8_0"], "TAP-HTP", "x" * 18, 1, env={**RELEASE, "TENSORTAP_VERBOSE": 1})
    assert re.findall(r"\((\w+)\) runs on the CPU", done.stderr) == ["Reshape", "RotaryTables"]
    assert "in 2 partition(s)" in done.stderr


def test_a_full_context_is_shifted(tiny):
    flags = [TEXT[:230], 60, "-c", 256, "--context-shift"]
    expected = complete(tiny["F32"], "none", *flags, "-ctk", "f32", "-ctv", "f32").stdout
    actual = complete(tiny["F32"], "TAP-CPU", *flags, "-ctk", "f32", "-ctv", "f32", env=sanitized())
    assert actual.stdout == expected
