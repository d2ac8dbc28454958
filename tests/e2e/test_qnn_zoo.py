"""Real models on the NPU's emulator, beside ONNX Runtime's QNN provider on the same data."""

import shutil

import numpy as np
import pytest

from bench import npu_peer
from tests.e2e.program import release
from zoo.catalogue import BUILDERS, case
from zoo.data_sets import read_tensors

pytestmark = pytest.mark.slow

NPU = ("--backend", "qnn", "--soc", "SM8650")
QDQ = [name for name in BUILDERS if "-qdq-" in name]
# The data sets to use. One run of the last two takes the emulator most of a minute.
WHOLLY_ON_THE_NPU = {
    **dict.fromkeys(["resnet18", "resnet50", "pplcnet", "mobilenetv2-random", "minilm"], (0, 1, 2)),
    **dict.fromkeys(QDQ, (0, 1, 2)),
    "paraformer-decoder-random": (1,),
    "vit-base": (0,),
    "whisper-tiny-encoder": (0,),
}
PRODUCTS = {"Conv", "ConvTranspose", "MatMul", "Gemm", "MatMulNBits"}


def our_snr(data_set, folder, *flags):
    """By float output. Integer outputs must be equal."""
    inputs, expected = read_tensors(data_set, "input"), read_tensors(data_set, "output")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    np.savez(folder / "in.npz", **inputs)
    release("run", data_set.parent, "-i", folder / "in.npz", "-o", folder, *NPU, *flags)
    snr = {}
    for name, want in expected.items():
        got = np.load(folder / f"{''.join(c if c.isalnum() else '_' for c in name)}.npy")
        if want.dtype.kind == "f":
            snr[name] = npu_peer.snr_db(got, want)
        else:
            np.testing.assert_array_equal(got, want)
    return snr


@pytest.mark.parametrize("name", WHOLLY_ON_THE_NPU)
def test_as_accurate_as_the_peer(name, tmp_path, capsys):
    data_sets = [case(name) / f"test_data_set_{number}" for number in WHOLLY_ON_THE_NPU[name]]
    peers = npu_peer.run_all(data_sets, fallback="paraformer" in name)
    for data_set, peer in zip(data_sets, peers, strict=True):
        ours = our_snr(data_set, tmp_path / "out", "--no-fallback")
        theirs = peer["snr_db"]
        with capsys.disabled():
            print(f"\n{name}: SNR {min(ours.values()):.1f}, peer {min(theirs.values()):.1f} dB")
        for output, snr in ours.items():
            assert snr > 60 or snr >= theirs[output] - 2, output


@pytest.mark.parametrize("exporter", ["", "-traced"])
@pytest.mark.parametrize("name", ["distilbert", "dinov2-small"])
def test_transformers_from_both_exporters(name, exporter):
    release("test", case(name + exporter), *NPU, "--no-fallback", "--max-error", 2e-2)


def test_the_network_of_a_detector_is_on_the_npu():
    nodes = release.json("inspect", case("detr"), *NPU)["nodes"]
    assert {node["backend"] for node in nodes if node["op"] in PRODUCTS} <= {"qnn", "folded"}
    release("test", case("detr"), *NPU, "--max-error", 2e-2)


def test_the_decoder_is_one_graph():
    words = ["inspect", case("paraformer-decoder-random"), "--data-set", 1, *NPU, "--no-fallback"]
    report = release.json(*words)
    assert report["stages"] == 1
    assert {node["backend"] for node in report["nodes"]} <= {"qnn", "host", "folded"}


@pytest.mark.parametrize(
    ("name", "data_set"),
    [("piper", 0), ("paraformer-random", 0), ("smollm2-135m", 1), ("smollm2-135m-q4", 1)],
)
def test_models_with_stages_or_fallbacks(name, data_set, tmp_path, capsys):
    for node in release.json("inspect", case(name), "--data-set", data_set, *NPU)["nodes"]:
        if node["op"] in PRODUCTS and node["backend"] == "cpu":
            assert "a later shape depends" in node["reason"], node
    worst = min(our_snr(case(name) / f"test_data_set_{data_set}", tmp_path / "out").values())
    with capsys.disabled():
        print(f"\n{name}: SNR {worst:.1f} dB")
    assert worst > 20
