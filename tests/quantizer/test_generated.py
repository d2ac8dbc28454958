"""Quantising generated graphs."""

import warnings

import numpy as np
import onnx
import pytest

import tensortap as tap
from tests.cases.kit import run_peer
from tests.generator import mixed
from tests.generator.graph import FP16

REFUSALS = ("already quantised", "no float32 op", "NaN or an infinity")
# After these, one step of a tensor may be any error.
MAGNIFIERS = {"Cast", "Floor", "Ceil", "Round", "Sign", "Mod", "Log", "NonZero", "Where"}


@pytest.mark.parametrize(
    "seeds", [range(60), pytest.param(range(60, 1000), marks=pytest.mark.slow)], ids=str
)
def test_the_file_computes_what_the_graph_does(seeds, tmp_path):
    model, file, figures = tmp_path / "model.onnx", tmp_path / "quantized.onnx", []
    for seed in seeds:
        graph = mixed(seed, FP16)
        original = graph.case().model
        onnx.save(original, model)
        feeds = [{x.name: x.exact[i % graph.calls] for x in graph.inputs} for i in range(8)]
        try:
            with warnings.catch_warnings(action="ignore"):
                report = tap.quantize(model, file, feeds, activations=16, no_check=True)
        except tap.InvalidError as error:
            assert any(words in str(error) for words in REFUSALS), (seed, error)
            continue
        is_smooth = not MAGNIFIERS & {node.op_type for node in original.graph.node}
        assert report["snr_db"] > 25 or not is_smooth, seed
        figures.append(report["snr_db"])
        try:
            run_peer(original, feeds[0])
        except Exception:
            continue
        run_peer(onnx.load(file), feeds[0])
    assert len(figures) > len(seeds) / 3 and np.quantile(figures, 0.1) > 35
