"""Dumps, the debugger and its fixes, by environment variable."""

import json

import numpy as np
import pytest

from tests.e2e.program import read_dump, release
from tests.ggml.conftest import WIDTH, write_tiny
from tests.ggml.host import DEVICES, RELEASE, TEXT, complete, sanitized, score


def test_dumps_have_ggmls_names_and_agree_between_devices(tiny, tmp_path):
    dumps = []
    for device in DEVICES:
        env = {**sanitized(), "TENSORTAP_DUMP": tmp_path / device}
        complete(tiny["F16"], device, "8 tokens", 3, env=env)
        assert sorted(path.name for path in (tmp_path / device).iterdir()) == ["graph_1", "graph_2"]
        assert len(list((tmp_path / device / "graph_2/dump").glob("manifest_*.tsv"))) == 2
        dumps.append(read_dump(tmp_path / device / "graph_1/dump"))
    for name in ["attn_norm-0", "ffn_inp-0", "l_out-0"]:
        cpu, npu = (dump[name]["values"] for dump in dumps)
        assert cpu.shape == (1, 1, 8, WIDTH)
        assert np.abs(cpu - npu).max() < 1e-2 * np.abs(cpu).max()


def test_a_dump_can_be_narrowed_and_never_mixes_with_an_older_one(tiny, tmp_path):
    for pattern in ["l_out-*", "result_output"]:
        env = {**sanitized(), "TENSORTAP_DUMP": tmp_path, "TENSORTAP_DUMP_FILTER": pattern}
        complete(tiny["F16"], "TAP-CPU", "hello", 1, env=env)
    assert set(read_dump(tmp_path / "graph_1/dump")) == {"l_out-0", "l_out-1"}
    assert set(read_dump(tmp_path / "graph_2/dump")) == {"result_output"}


def debug(model, folder, env=RELEASE, device="TAP-HTP"):
    done = complete(model, device, TEXT[:24], 1, env={**env, "TENSORTAP_DEBUG": folder})
    return done, json.loads((folder / "graph_1/report/debug.json").read_text())


@pytest.mark.parametrize("device", DEVICES)
def test_a_sound_model_is_healthy(device, tiny, tmp_path):
    _, report = debug(tiny["Q4_0"], tmp_path, device=device)
    assert report["verdict"] == "healthy"
    assert "l_out-0" in {layer["tensor"] for layer in report["layers"]}
    assert release.json("run", tmp_path / "graph_1")["outputs"]


@pytest.fixture
def overflowing(tmp_path):
    """The first layer's gated product leaves FP16's range, and the next matrix brings it back."""

    def change(weights):
        weights["blk.0.ffn_up.weight"] *= 300
        weights["blk.0.ffn_gate.weight"] *= 300
        weights["blk.0.ffn_down.weight"] /= 3000

    return write_tiny(tmp_path / "overflowing.gguf", change)


@pytest.mark.slow
def test_the_layer_at_fault_is_named_and_its_fix_mends_llama_cpp(overflowing, tmp_path):
    unchecked = {**RELEASE, "TENSORTAP_NO_CHECK": "1"}
    done, report = debug(overflowing, tmp_path / "debug", unchecked)
    assert report["verdict"] == "faulty"
    assert report["culprits"][0]["node"] == "ffn_swiglu-0"
    assert "ffn_swiglu-0" in done.stderr
    assert report["fix"]["verified"]

    expected, _ = score(overflowing, "TAP-CPU", TEXT, 48, tmp_path)
    broken, _ = score(overflowing, "TAP-HTP", TEXT, 48, tmp_path, env=unchecked)
    checked, _ = score(overflowing, "TAP-HTP", TEXT, 48, tmp_path)
    assert np.abs(checked - expected).max() < 0.05
    env = {**unchecked, "TENSORTAP_OVERRIDES": report["fix"]["file"]}
    mended, _ = score(overflowing, "TAP-HTP", TEXT, 48, tmp_path, env=env)
    assert not np.abs(broken - expected).max() < 0.5
    assert np.abs(mended - expected).max() < 0.05
