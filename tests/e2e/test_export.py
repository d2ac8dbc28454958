"""An exported graph means what the original did, to us and to ONNX Runtime."""

import shutil

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from tests.cases.graphs import CASES
from tests.cases.kit import Case, f32, i64, normal, peer_case, run_peer
from tests.cases.node_tests import write_node_tests
from tests.e2e.program import execute, release, tensortap
from tests.generator import FP32, mixed

FORMS = ("exported", "fused")


def export(folders, program=tensortap):
    """Gives each case a twin for each form. Returns the cases that load."""
    exporter = program.path.parents[1] / "tests/unit/export_models"
    refused = execute(exporter, *(folder / "model.onnx" for folder in folders)).stdout
    loaded = [folder for folder in folders if str(folder / "model.onnx") not in refused]
    for folder in loaded:
        for form in FORMS:
            shutil.copytree(folder, twin(folder, form))
            (twin(folder, form) / f"model.onnx.{form}").replace(twin(folder, form) / "model.onnx")
    return loaded


def twin(folder, form):
    return folder.with_name(f"{folder.name}.{form}")


def results(folders, *flags):
    report = release.json("test", *folders, *flags, status=(0, 1, 2))
    return [case["result"] for case in report["cases"]]


def peers_answer(folder):
    """Its outputs for the first data set, or the reason why it has none."""
    model = onnx.load(folder / "model.onnx")
    paths = (folder / "test_data_set_0").glob("input_*.pb")
    tensors = [onnx.load_tensor(path) for path in paths]
    try:
        return run_peer(model, {tensor.name: numpy_helper.to_array(tensor) for tensor in tensors})
    except Exception as error:  # it has a class for each status
        return str(error)


def assert_same_meaning(folders, *flags):
    """Returns how many of the originals the peer runs."""
    before = results(folders, *flags)
    for form in FORMS:
        after = results([twin(folder, form) for folder in folders], *flags)
        assert [f.name for f, a, b in zip(folders, before, after, strict=True) if a != b] == []
    compared, differing = 0, {}
    for folder in folders:
        expected = peers_answer(folder)
        if isinstance(expected, str):
            continue
        compared += 1
        for exported in (twin(folder, form) for form in FORMS):
            actual = peers_answer(exported)
            if isinstance(actual, str):
                differing[exported.name] = actual
            elif not all(map(is_close, actual, expected)):
                differing[exported.name] = "other values"
    assert differing == {}
    return compared


def is_close(actual, expected):
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return False
    if expected.dtype.kind != "f":
        return np.array_equal(actual, expected)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    bound = (2e-3 if expected.dtype == np.float16 else 1e-5) * float(scale)
    return np.allclose(actual, expected, rtol=0, atol=bound, equal_nan=True)


def test_node_tests(tmp_path):
    models, _ = write_node_tests(tmp_path)
    loaded = export([tmp_path / name for name in models], release)
    assert len(loaded) > 0.98 * len(models)
    assert assert_same_meaning(loaded) > 0.7 * len(loaded)


def test_generated_graphs(tmp_path):
    graphs = {seed: mixed(seed, FP32) for seed in range(150)}
    folders = [graph.case().write(tmp_path / f"seed_{seed}") for seed, graph in graphs.items()]
    assert export(folders) == folders
    assert assert_same_meaning(folders, "--max-error", 1e-3) > 100


def test_graphs_as_exporters_write_them(tmp_path):
    folders = [make().write(tmp_path / name) for name, make in CASES.items()]
    assert export(folders) == folders
    assert assert_same_meaning(folders) > len(folders) / 2


def old(nodes, opset, x=None, **constants):
    return peer_case(nodes, {"x": normal(2, 3, 6, 6) if x is None else x}, opset=opset, **constants)


def batched_scan():
    body = "body (float[2] a, float[2] b) => (float[2] c, float[2] d) {c = Add(a, b) d = Neg(c)}"
    nodes = f'y, z = Scan <num_scan_inputs = 1, body = {body}> ("", s, x)'
    return peer_case(nodes, {"s": normal(3, 2), "x": normal(3, 4, 2)}, "y, z", opset=8)


def norm(is_centred, axes, scale):
    centre = f"m = ReduceMean <axes = {axes}> (x) d = Sub(x, m)" if is_centred else "d = Abs(x)"
    nodes = f"""{centre} q = Mul(d, d) v = ReduceMean <axes = {axes}> (q) p = Add(v, e) r = Sqrt(p)
        n = Div(d, r) s = Mul(n, g) y = Add(s, g)"""
    return old(nodes, 13, e=f32(1e-3), g=normal(*scale))


def resize(scales):
    nodes = 'y = Resize <mode = "nearest"> (x, s)'
    fed = Case(f"() => (y) {{{nodes}}}", 10)
    inputs = {"x": normal(1, 1, 7, 7), "s": f32(scales)}
    return [old(nodes, 10, inputs["x"], s=inputs["s"]), fed.declare(inputs).ask_peer(**inputs)]


OLD_FORMS = {
    "softmax": lambda: [old(f"y = {op}(x)", 11) for op in ("Softmax", "LogSoftmax", "Hardmax")],
    "resize": lambda: [c for s in ([0.6, 0.8], [1.3, 2], [0.6, 1.7]) for c in resize([1, 1, *s])],
    "upsample": lambda: [old("y = Upsample <scales = [1.0, 1.0, 2.0, 1.5]> (x)", 7)],
    "clip": lambda: [
        old("y = Clip <min = -0.5, max = 0.5> (x)", 10, normal(9).astype(dtype))
        for dtype in (np.float32, np.float16)
    ],
    "pad": lambda: [old("y = Pad <pads = [1, 2], value = 3.0> (x)", 10, normal(4).astype("f8"))],
    "attributes": lambda: [
        old("a, y = Split <axis = 2> (x)", 11),
        old("a = Unsqueeze <axes = [0]> (x) y = ReduceSum <axes = [2]> (a)", 11),
        old("y = Slice <starts = [1], ends = [4], axes = [3]> (x)", 9),
        old("y, i = TopK <k = 2> (x)", 9),
        old("w = HammingWindow(n) y = Mul(x, w)", 17, n=i64(6)),
    ],
    "scan": lambda: [batched_scan()],
    "norms": lambda: [
        norm(is_centred, axes, scale)
        for is_centred in (True, False)
        for axes, scale in [([-1], [6]), ([1], [3, 1, 1]), ([-2, -1], [5, 1, 1, 1, 1])]
    ],
}


@pytest.mark.parametrize("name", OLD_FORMS)
def test_what_the_newest_opset_cannot_say_is_spelled_out(name, write):
    folders = [write(case) for case in OLD_FORMS[name]()]
    assert export(folders) == folders
    assert set(results(folders, "--max-error", 1e-3)) == {"passed"}
    assert assert_same_meaning(folders, "--max-error", 1e-3) == len(folders)
