import json
import zlib

import numpy as np
import onnx
import pytest

from tests.cases.kit import Case, f32, normal, peer_case
from tests.e2e.program import CNN, read_dump, tensortap


def dump(folder, *words):
    tensortap("run", *words, "--dump-intermediate-outputs", "--dump-dir", folder)
    return read_dump(folder)


@pytest.mark.parametrize(("backend", "bound"), [("cpu", 1e-5), ("qnn", 5e-3)])
def test_without_fusion_every_tensor_is_there_and_right(backend, bound, tmp_path):
    reference = dump(tmp_path / "reference", CNN, "--backend", "reference")
    target = dump(tmp_path / "target", CNN, "--backend", backend, "--no-fusion")
    for node in onnx.load(CNN).graph.node:
        row, expected = target[node.output[0]], reference[node.output[0]]["values"]
        assert (row["backend"], row["source_nodes"]) == (
            backend,
            f"{node.op_type}_{node.output[0]}",
        )
        np.testing.assert_allclose(row["values"], expected, atol=bound * np.abs(expected).max())
    helpers = [name for name, row in target.items() if row["helper"] == "1"]
    assert "Conv_edges/input_0_channels_last" in helpers


def test_the_format(tmp_path):
    tensors = dump(tmp_path, CNN, "--backend", "qnn")
    header = (tmp_path / "manifest_000000.tsv").read_text().split("\t")[:8]
    assert " ".join(header) == "index name file data_type dimensions quant_encoding scale offset"
    row = tensors["edges"]
    assert row["file"] == f"execution_000000_tensor_{int(row['index']):04d}_edges.raw"
    assert (row["data_type"], row["dimensions"], row["scale"]) == ("534", "1x16x16x8", "0")
    assert tensors["image"]["backend"] == "input"
    description = json.loads((tmp_path / "dump.json").read_text())
    assert description["format_version"] == 1
    assert description["model_hash"] == f"crc32:{zlib.crc32(CNN.read_bytes()):08x}"
    assert description["target"]["soc"] == "SM8650"


def test_a_tap_does_not_undo_a_fusion(tmp_path):
    tensors = dump(tmp_path, CNN)
    assert tensors["block"]["source_nodes"] == "Conv_mixed,Add_summed,Relu_block"
    assert "mixed" not in tensors


@pytest.mark.parametrize("backend", ["cpu", "reference", "qnn"])
def test_outputs_that_no_backend_computes_are_dumped_too(backend, write, tmp_path):
    case = peer_case("shape = Shape(x) y = Neg(c)", {"x": normal(2, 3)}, "shape, y", c=f32(4))
    tensors = dump(tmp_path / "dump", write(case), "--backend", backend)
    assert tensors["shape"]["values"].tolist() == [2, 3]
    assert tensors["y"]["values"].tolist() == -4


def test_a_new_dump_replaces_an_old_one_and_nothing_else(write, tmp_path):
    folder = tmp_path / "dump"
    case = Case("(float[1] x) => (float[1] y) { y = Neg(x) }").call({"x": 1}, -1).call({"x": 2}, -2)
    dump(folder, write(case))
    assert read_dump(folder, 1)["y"]["values"] == -2
    (folder / "notes.txt").write_text("mine")
    files = {row["file"] for row in dump(folder, CNN).values()}
    assert {path.name for path in folder.iterdir()} == files | {
        "dump.json",
        "manifest_000000.tsv",
        "notes.txt",
    }


def test_awkward_names_stay_text(write, tmp_path):
    names = ["../../up", "a\tb\nc", "=SUM(1)", "x" * 400, "a/b", "a:b", "\x1b[2Jé"]
    case = Case("(float[1] x) => () {}")
    for number, name in enumerate(names):
        case.model.graph.node.append(onnx.helper.make_node("Add", ["x", f"c{number}"], [name]))
        case.model.graph.initializer.append(onnx.numpy_helper.from_array(f32(number), f"c{number}"))
        case.model.graph.output.add(name=name)
    folder = write(case.call({"x": 0}, *([0] for _ in names)))
    tensors = dump(tmp_path / "dump", folder, "-o", tmp_path / "out")
    assert [tensors[name]["values"] for name in names] == list(range(len(names)))
    assert sorted(np.load(path) for path in (tmp_path / "out").iterdir()) == list(range(len(names)))
    assert "\t=" not in (tmp_path / "dump/manifest_000000.tsv").read_text()
    assert "\x1b" not in tensortap("run", folder).stdout


@pytest.mark.parametrize("is_compiled", [False, True])
def test_every_type_is_dumped_whole(is_compiled, write, tmp_path):
    x = f32([[0, 1, 2, 3, 5, 100, 127]])
    types = ["float16", "float32", "float64", "bool"]
    types += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
    nodes = [
        f"t_{name} = Flatten <axis = 2> (x_{name}) y_{name} = Flatten <axis = 0> (t_{name})"
        for name in types
    ]
    inputs = {f"x_{name}": x.astype(name) for name in types}
    model = case = write(peer_case(" ".join(nodes), inputs, ", ".join(f"y_{n}" for n in types)))
    if is_compiled:
        model = tmp_path / "compiled.onnx"
        tensortap("compile", case, "--dump-intermediate-outputs", "-o", model)
    tensors = dump(tmp_path / "dump", model, "-i", case, "--backend", "qnn")
    for name in types:
        row = tensors[f"t_{name}"]
        assert row["onnx_type"] == name
        np.testing.assert_array_equal(row["values"], x.T.astype(name))
    on_the_cpu = {name for name in types if tensors[f"t_{name}"]["backend"] != "qnn"}
    assert on_the_cpu <= {"float64", "uint32", "uint64"}


@pytest.mark.parametrize(("zero", "width"), [(np.uint8(128), 0x08), (np.uint16(128), 0x16)])
def test_fixed_point_is_dumped_with_its_encoding(zero, width, write, tmp_path):
    nodes = """q = QuantizeLinear(x, scale, zero) a = DequantizeLinear(q, scale, zero) s = Add(a, a)
        r = QuantizeLinear(s, scale, zero) b = DequantizeLinear(r, scale, zero) t = Add(a, b)
        u = QuantizeLinear(t, scale, zero) y = DequantizeLinear(u, scale, zero)"""
    x = f32([[-2, -0.5, 0, 1, 3]])
    case = peer_case(nodes, {"x": x}, opset=21, scale=f32(0.5), zero=zero)
    row = dump(tmp_path / "dump", write(case), "--backend", "qnn")["b"]
    assert (int(row["data_type"]), row["backend"]) == (0x400 | width, "qnn")
    np.testing.assert_array_equal((row["values"] + f32(row["offset"])) * f32(row["scale"]), 2 * x)


def test_a_filter_taps_only_some_and_nothing_leaves_no_manifest(tmp_path):
    assert set(dump(tmp_path, CNN, "--backend", "qnn", "--dump-filter", "e*s")) == {"edges"}
    done = tensortap(
        "run", CNN, "--dump-intermediate-outputs", "--dump-dir", tmp_path, "--dump-filter=?"
    )
    assert "no tensor matches" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["dump.json"]
