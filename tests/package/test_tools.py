"""debug, compare and compile from Python."""

import html
import re

import numpy as np
import onnx
import pytest

import tensortap
from tests.cases.kit import normal
from tests.e2e.program import SPECTROMETER, release
from tests.unit.models import MODELS

RAW_NPU = {"backend": "qnn", "no_workarounds": True}


@pytest.fixture
def dense(tmp_path):
    onnx.save(MODELS["dense"], tmp_path / "dense.onnx")
    return tmp_path / "dense.onnx"


def test_a_fault_is_found_shown_and_fixed(tmp_path):
    given = onnx.load_tensor(SPECTROMETER / "test_data_set_0/input_0.pb")
    feed = {given.name: onnx.numpy_helper.to_array(given)}
    report = tensortap.debug(SPECTROMETER / "model.onnx", feed, **RAW_NPU)
    assert report.verdict == "faulty" and not report["ran_in_process"]
    assert [(c.node, c.op) for c in report.culprits] == [("normalise", "Div")]
    assert report.fix == tensortap.Fix(verified=True, file=None)
    assert re.search(r"^Culprit +'normalise'", repr(report), re.MULTILINE)
    framed = re.fullmatch(r'<iframe [^>]*srcdoc="([^"]*)"[^>]*></iframe>', report._repr_html_())
    assert html.unescape(framed[1]) == report.to_html()

    report.save(tmp_path / "report")
    fixed = tensortap.debug(SPECTROMETER, overrides=report.fix.file, **RAW_NPU)
    assert fixed.verdict == "healthy"


def test_several_samples(dense):
    report = tensortap.debug(dense, [{"x": normal(n, 8)} for n in (1, 2, 3)])
    assert (report.verdict, report["sample_count"], report.fix) == ("healthy", 3, None)
    assert report.layers[-1]["tensor"] == "y"


def test_compare(dense, tmp_path):
    dump = tmp_path / "dump"
    release("run", dense, "--no-fusion", "--dump-intermediate-outputs", "--dump-dir", dump)
    assert tensortap.compare(dense, dump).verdict == "healthy"
    (output,) = dump.glob("*_y.raw")
    (np.fromfile(output, "f4") + 1).tofile(output)
    report = tensortap.compare(dense, dump, output=tmp_path / "report")
    assert report.culprits[0].op == "Relu"
    assert (tmp_path / "report/report.html").exists()


@pytest.mark.parametrize(
    "how",
    [
        {"shape": ["1x8", {"x": (2, 8)}]},
        {"inputs": [{"x": normal(1, 8)}, {"x": normal(2, 8)}]},
    ],
)
def test_compile(how, dense, tmp_path):
    tensortap.compile(dense, tmp_path / "compiled.onnx", soc="SM8650", **how)
    compiled, online = tensortap.Session(tmp_path / "compiled.onnx"), tensortap.Session(dense)
    for feed in ({"x": normal(1, 8)}, {"x": normal(2, 8)}):
        np.testing.assert_allclose(compiled.run(None, feed), online.run(None, feed), atol=1e-2)
    with pytest.raises(tensortap.Error, match="3x8"):
        compiled.run(None, {"x": normal(3, 8)})
    with pytest.raises(ValueError, match="write to another file"):
        tensortap.compile(dense, dense, **how)
