"""Real models that MNN's converter has made, in every encoding of weights."""

import pytest

from tests.e2e.program import ONLY_NPU, release
from tests.mnn.cases import check_converted
from zoo.catalogue import case
from zoo.mnn.cases import CONVERSIONS

QUICK = ["mnn-pplcnet-w6-symmetric", "mnn-minilm-w4-blocks-external"]
EVERY = [
    pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in CONVERSIONS
]


@pytest.mark.parametrize("name", EVERY)
def test_as_mnn_answers(name):
    release("test", case(name))


@pytest.mark.parametrize("name", EVERY)
def test_onnx_runtime_runs_the_conversion(name, tmp_path):
    check_converted(case(name), tmp_path)


def test_a_worker_is_sent_the_weight_file():
    report = release.json("debug", case("mnn-pplcnet-external"))
    assert (report["verdict"], report["ran_in_process"]) == ("healthy", False)


def test_linear_layers_are_products_of_codes_again():
    def measure(name):
        return release.json("bench", case(name), "--profile", "--runs", 1)

    ours, original = measure("mnn-minilm-w4-blocks-external"), measure("minilm")
    ops = [row["op"] for row in ours["profile"]]
    assert (ops.count("MatMul"), ops.count("Attention")) == (36, 6)
    assert not {"Conv", "Convert", "Transpose", "Mod", "DequantizeAffine"} & set(ops)
    assert ours["peak_rss_mb"] < 0.8 * original["peak_rss_mb"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pplcnet", "mobilenetv2", "resnet18", "minilm"])
def test_whole_and_healthy_on_the_npu(name):
    assert release.json("debug", case(f"mnn-{name}"), *ONLY_NPU)["verdict"] == "healthy"
