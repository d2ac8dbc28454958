"""Real models that MNN's converter has made, in every encoding of weights."""

import sys

import pytest

from tests.e2e.program import ONLY_NPU, ROOT, execute, release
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


@pytest.mark.slow
def test_a_worker_is_sent_the_weight_file():
    report = release.json("debug", case("mnn-pplcnet-external"))
    assert (report["verdict"], report["ran_in_process"]) == ("healthy", False)


def private_kibibytes(file):
    """After one run. How much of a mapped file is resident is up to the kernel's page cache."""
    script = """if True:
        import re, sys, numpy, tensortap
        def held():
            return int(re.search(r"RssAnon:\\s*(\\d+)", open("/proc/self/status").read())[1])
        before, session = held(), tensortap.Session(sys.argv[1])
        session.run(None, {x.name: numpy.ones((1, 128), "i4") for x in session.get_inputs()})
        print(held() - before)
    """
    return int(execute(sys.executable, "-c", script, file, cwd=ROOT / "build/python").stdout)


def test_linear_layers_are_products_of_codes_again():
    ours = case("mnn-minilm-w4-blocks-external")
    ops = [row["op"] for row in release.json("bench", ours, "--profile", "--runs", 1)["profile"]]
    assert (ops.count("MatMul"), ops.count("Attention")) == (36, 6)
    assert not {"Conv", "Convert", "Transpose", "Mod", "DequantizeAffine"} & set(ops)
    original = private_kibibytes(case("minilm") / "model.onnx")
    assert private_kibibytes(ours / "model.mnn") < 0.8 * original


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pplcnet", "mobilenetv2", "resnet18", "minilm"])
def test_whole_and_healthy_on_the_npu(name):
    assert release.json("debug", case(f"mnn-{name}"), *ONLY_NPU)["verdict"] == "healthy"
