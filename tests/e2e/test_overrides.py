"""Files of overrides: each kind on each backend, through compiling, and when they are wrong."""

import json
import shutil

import numpy as np
import pytest

from tests.cases.kit import Case, f32, i64, normal
from tests.e2e.program import FP16, NPU, tensortap

X = normal(4, 8)
W = normal(8, 8, seed=1)
HEAD = '{"format": "tensortap-overrides", "version": 1, "overrides": '


def write(folder, *overrides):
    path = folder / "fix.json"
    path.write_text(HEAD + json.dumps(overrides) + "}")
    return path


def on_cpu(node):
    return {"kind": "cpu", "node": node}


def widen(tensor, **more):
    return {"kind": "widen", "tensor": tensor, **more}


def rescale(node, tensor, factor):
    return {"kind": "rescale", "node": node, "tensor": tensor, "factor": factor}


def coarse(folder, expected):
    """Quantises to whole numbers from 0 to 255, which holds a ReLU."""
    text = """(float[4,8] x) => (float[4,8] y) {
        w = DequantizeLinear(codes, one)
        p = MatMul(x, w)
        q = QuantizeLinear(p, one, zero)
        d = DequantizeLinear(q, one, zero)
        y = Add(d, x)
    }"""
    case = Case(text, codes=np.rint(W).astype(np.int8), one=f32(1), zero=np.uint8(0))
    return case.call({"x": X}, f32(expected)).write(folder / "case")


def root_mean_square(folder):
    text = """(float[4,8] x) => (float[4,1] y) {
        s = Mul(x, x)
        m = ReduceMean(s, axes)
        y = Sqrt(m)
    }"""
    return Case(text, opset=18, axes=i64([-1])).ask_peer(x=X * 1000).write(folder / "case")


def passes(case, *flags, bound=5e-3):
    return tensortap("test", case, "--max-error", bound, *flags, status=(0, 1)).returncode == 0


def compiled(case, fix, folder):
    tensortap("compile", case, "--overrides", fix, "-o", folder / "compiled.onnx")
    (folder / "compiled.onnx").replace(case / "model.onnx")
    return case


@pytest.mark.parametrize("flags", [(), FP16, NPU, ("--backend", "reference")], ids=str)
def test_a_widened_tensor_keeps_the_relu_in_its_range(tmp_path, flags):
    case = coarse(tmp_path, np.maximum(X @ np.rint(W), 0) + X)
    assert not passes(case)
    assert passes(case, "--overrides", write(tmp_path, widen("p")), *flags)


@pytest.mark.parametrize("name", ["q", "d"])
def test_a_quantised_tensor_goes_by_any_of_its_names(tmp_path, name):
    case = coarse(tmp_path, np.maximum(X @ np.rint(W), 0) + X)
    assert passes(case, "--overrides", write(tmp_path, widen(name)), bound=1e-6)


@pytest.mark.parametrize(("more", "highest"), [({}, 255), ({"range": 2}, 510)])
def test_a_widened_tensor_is_clamped_to_its_range(tmp_path, more, highest):
    text = """(float[3] x) => (float[3] y) {
        q = QuantizeLinear(x, one)
        y = DequantizeLinear(q, one)
    }"""
    case = Case(text, one=f32(1)).call({"x": f32([-3, 0.25, 600])}, f32([0, 0.25, highest]))
    fix = write(tmp_path, widen("x", **more))
    assert passes(case.write(tmp_path / "case"), "--overrides", fix, bound=0)


@pytest.mark.parametrize("moved", [[], ["MatMul_p", "DequantizeLinear_d"]], ids=str)
def test_a_compiled_file_keeps_widened_tensors_and_weights(tmp_path, moved):
    case = coarse(tmp_path, np.maximum(X @ W, 0) + X)
    np.save(tmp_path / "w.npy", W)
    fix = write(tmp_path, widen("p"), widen("codes", values="w.npy"), *map(on_cpu, moved))
    assert passes(compiled(case, fix, tmp_path))
    tensortap.refuses("run", case, "--overrides", fix, saying=["compiled file takes no overrides"])


def test_a_widened_float_stays_in_fp32(tmp_path):
    case = root_mean_square(tmp_path)
    assert not passes(case, *FP16)
    fix = write(tmp_path, widen("s"), widen("m"))
    assert passes(case, *FP16, "--overrides", fix)
    assert passes(case, *NPU, "--overrides", fix)


def test_a_rescaling_keeps_the_nodes_on_the_npu(tmp_path):
    case = root_mean_square(tmp_path)
    halves = rescale("Mul_s", "x", 1 / 64), rescale("Sqrt_y", "y", 64)
    fix = write(tmp_path, *halves, on_cpu("Sqrt_y"))
    assert passes(compiled(shutil.copytree(case, tmp_path / "copy"), fix, tmp_path))
    assert passes(compiled(case, write(tmp_path, *halves), tmp_path), "--no-fallback")


def test_a_moved_node_is_no_fallback(tmp_path):
    case = coarse(tmp_path, X)
    flags = *NPU, "--no-fallback", "--overrides", write(tmp_path, on_cpu("Add_y"))
    assert tensortap.placements(case, *flags)["Add_y"] == "cpu"
    assert "CPU instead" not in tensortap("run", case, *flags).stderr


def test_the_debugger_rescales_a_homogeneous_stretch(tmp_path):
    case = root_mean_square(tmp_path)
    fix = tensortap.json("debug", case, *FP16, "-o", tmp_path / "out", status=1)["fix"]
    assert fix["verified"]
    overrides = json.loads((tmp_path / "out/fix.json").read_text())["overrides"]
    assert [(o["kind"], o["node"]) for o in overrides] == [
        ("rescale", "Mul_s"),
        ("rescale", "Sqrt_y"),
    ]
    assert passes(case, *FP16, "--overrides", fix["file"])


def test_the_debugger_moves_a_stretch_that_is_not_homogeneous(tmp_path):
    text = "(float[4,8] x) => (float[4,8] y) { e = Exp(x) s = Add(e, one) y = Log(s) }"
    case = Case(text, one=f32(1)).ask_peer(x=X * 10).write(tmp_path / "case")
    report = tensortap.json("debug", case, *FP16, "-o", tmp_path / "out", status=1)
    assert report["fix"]["verified"]
    overrides = json.loads((tmp_path / "out/fix.json").read_text())["overrides"]
    assert {o["kind"] for o in overrides} == {"cpu"}


def test_a_file_may_come_from_windows(tmp_path):
    case = coarse(tmp_path, np.maximum(X @ np.rint(W), 0) + X)
    fix = write(tmp_path, widen("p"))
    fix.write_bytes(b"\xef\xbb\xbf" + fix.read_bytes().replace(b", ", b",\r\n"))
    assert passes(case, "--overrides", fix)


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("", "not JSON"),
        ("[]", "not a file of overrides"),
        (HEAD.replace("1", "2") + '[], "new": 1}', "version 2"),
        (HEAD + '[], "extra": 1}', "extra"),
        (HEAD + "{}}", "must be a list"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, text, saying):
    (tmp_path / "fix.json").write_text(text)
    words = "run", coarse(tmp_path, X), "--overrides", tmp_path / "fix.json"
    tensortap.refuses(*words, saying=["fix.json", saying])


@pytest.mark.parametrize(
    ("override", "saying"),
    [
        ({"kind": "gpu"}, '"kind" must be'),
        (on_cpu("Add_y") | {"colour": "red"}, "colour"),
        (on_cpu("absent"), "node 'absent'"),
        (widen("absent"), "tensor 'absent'"),
        (widen("p", range=0.5), "1 or more"),
        (widen("y", range=2), "not quantised"),
        (widen("codes"), "shape 8x8"),
        (widen("codes", values="absent.npy"), "absent.npy"),
        (widen("codes", values="../w.npy"), "same folder"),
        (rescale("Add_y", "p", 2), "neither reads nor writes 'p'"),
        (rescale("Add_y", "x", 0), "above 0"),
        (rescale("Add_y", "x", "2"), "a number"),
    ],
)
def test_a_bad_override_is_refused(tmp_path, override, saying):
    words = "run", coarse(tmp_path, X), "--overrides", write(tmp_path, override)
    tensortap.refuses(*words, saying=[saying])
