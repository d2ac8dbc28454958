"""`debug --float-model`: what quantising costs, which tensors are to blame, and a fix."""

import json

import numpy as np
import pytest

from tests.cases.kit import Case, f32, normal
from tests.e2e.program import release, tensortap
from zoo.catalogue import case as zoo_case

W = normal(8, 8, seed=1) / 3
V = normal(8, 8, seed=2) / 3
FINE = 1 / 24


def models(folder, step=FINE, weight_step=1 / 100):
    """A quantised case, and its float original under other names. A ReLU is folded into `h`."""
    text = """(float[4,8] x) => (float[4,8] y) {
        xq = QuantizeLinear(x, fine, middle)
        xd = DequantizeLinear(xq, fine, middle)
        w = DequantizeLinear(codes, weight_step)
        h = MatMul(xd, w)
        hq = QuantizeLinear(h, step, zero)
        hd = DequantizeLinear(hq, step, zero)
        y = MatMul(hd, v)
    }"""
    case = Case(
        text,
        fine=f32(FINE),
        step=f32(step),
        weight_step=f32(weight_step),
        middle=np.uint8(128),
        zero=np.uint8(0),
        codes=np.rint(W / weight_step).astype(np.int8),
        v=V,
    )
    text = "(float[4,8] x) => (float[4,8] y) { a = MatMul(x, k) b = Relu(a) y = MatMul(b, m) }"
    original = Case(text, k=W, m=V)
    for seed in (3, 4):
        x = normal(4, 8, seed=seed)
        case.call({"x": x}, np.maximum(x @ W, 0) @ V)
    return case.write(folder / "case"), original.write(folder / "float") / "model.onnx"


def explain(program, case, original, out, *flags, status=1):
    return program.json("debug", case, "--float-model", original, "-o", out, *flags, status=status)


def widened(out):
    return [o["tensor"] for o in json.loads((out / "fix.json").read_text())["overrides"]]


def test_a_well_quantised_model_is_healthy(tmp_path):
    report = explain(tensortap, *models(tmp_path), tmp_path / "out", status=0)
    figures = report["quantization"]
    assert (report["verdict"], report["fix"], figures["blame"]) == ("healthy", None, "neither")
    assert 25 < figures["quantized_snr_db"] < 60
    assert {tensor["name"] for tensor in figures["tensors"]} == {"x", "codes", "h"}


@pytest.mark.parametrize(
    ("flaw", "blame", "kind", "name", "result"),
    [
        ({"step": 1}, "activations", "precision", "h", "hd"),
        ({"step": 1 / 500}, "activations", "saturation", "h", "hd"),
        ({"weight_step": 0.5}, "weights", "precision", "codes", "w"),
    ],
)
def test_the_harmful_tensor_is_named_and_widened(tmp_path, flaw, blame, kind, name, result):
    case, original = models(tmp_path, **flaw)
    report = explain(tensortap, case, original, tmp_path / "out")
    figures = report["quantization"]
    assert [(c["node"], c["kind"]) for c in report["culprits"]] == [("MatMul_h", kind)]
    assert (figures["blame"], figures["tensors"][0]["name"]) == (blame, name)
    assert figures["total_snr_db"] < 20 < 25 <= figures["fixed_snr_db"]
    assert report["fix"]["verified"]
    assert widened(tmp_path / "out") == [result]
    tensortap("test", case, "--max-error", 0.05, status=1)
    tensortap("test", case, "--max-error", 0.05, "--overrides", report["fix"]["file"])


def test_a_bound_that_is_given_decides(tmp_path):
    case, original = models(tmp_path)
    report = explain(tensortap, case, original, tmp_path / "out", "--max-error", 1e-4)
    assert report["fix"]["verified"]
    tensortap("test", case, "--max-error", 1e-4, "--overrides", report["fix"]["file"])


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("(float[4,8] z) => (float[4,8] y) { y = Relu(z) }", "no input 'x'"),
        ("(float[4,8] x) => (float[4,8] z) { z = Relu(x) }", "no output 'y'"),
        ("(float[4,9] x) => (float[4,9] y) { y = Relu(x) }", "4x9"),
    ],
)
def test_a_float_model_with_other_ports_is_refused(tmp_path, text, saying):
    case, _ = models(tmp_path)
    other = Case(text).write(tmp_path / "other") / "model.onnx"
    done = tensortap("debug", case, "--float-model", other, "-o", tmp_path / "out", status=2)
    assert saying in done.stderr


def test_an_unrelated_float_model_accuses_no_tensor(tmp_path):
    case, _ = models(tmp_path)
    other = Case("(float[4,8] x) => (float[4,8] y) { y = Neg(x) }").write(tmp_path / "other")
    report = explain(tensortap, case, other, tmp_path / "out", status=(0, 1))
    assert (report["verdict"], report["culprits"]) == ("inconclusive", [])


def explain_zoo(name, original, out, *flags, status=1):
    return explain(release, zoo_case(name), zoo_case(original), out, *flags, status=status)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["cpu", "qnn"])
def test_two_activations_ruin_pplcnet(tmp_path, backend):
    report = explain_zoo("pplcnet-qdq-u8s8", "pplcnet", tmp_path, "--backend", backend)
    figures = report["quantization"]
    assert figures["blame"] == "activations"
    assert figures["quantized_snr_db"] < 7
    assert report["fix"]["verified"]
    assert figures["fixed_snr_db"] >= 25
    assert len(widened(tmp_path)) <= 4


@pytest.mark.slow
def test_one_scale_for_each_weight_ruins_pplcnet_too(tmp_path):
    figures = explain_zoo("pplcnet-qdq-u8u8", "pplcnet", tmp_path)["quantization"]
    assert figures["blame"] == "both"
    assert figures["weights_snr_db"] < 10
    assert next(t for t in figures["tensors"] if t["is_weight"])["snr_db"] < 12


@pytest.mark.slow
def test_resnet18_survives_quantising(tmp_path):
    report = explain_zoo("resnet18-qdq-u16s8", "resnet18", tmp_path, status=0)
    assert report["quantization"]["blame"] == "neither"
