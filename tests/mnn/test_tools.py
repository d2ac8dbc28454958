"""The debugger, dumps and compiled files, from a .mnn file."""

import numpy as np
import onnx
import pytest

from tests.cases.kit import normal, peer_case
from tests.e2e.foreign_dumps import MNN_COLUMNS
from tests.e2e.program import NPU, read_dump, release, tensortap
from tests.mnn.cases import write_case
from tests.mnn.writer import NC4HW4, Net
from zoo.mnn.native import run

LAYERS = 40


def tower():
    """Every tensor has one shape, which is also that of its other layout."""
    net = Net()
    y = net.op("ConvertTensor", net.input(normal(1, 6, 6, 6), name="x"), dest=NC4HW4)
    common = {"outputCount": 6, "inputCount": 6}
    for i in range(LAYERS):
        weight = np.linalg.qr(normal(6, 6, seed=i))[0]
        y = net.op("Convolution", y, name=f"c{i}", common=common, weight=weight, bias=normal(6) / 9)
    net.op("ConvertTensor", y, source=NC4HW4, name="y")
    return net


def write_mnn_dump(net, folder, faulty=None):
    """In FP16, shuffled, and with the tensors that MNN adds. Each layer reads the dump's last."""
    tensors, x = {"t0": net.feed["x"]}, np.moveaxis(net.feed["x"], 1, -1).astype("f2")
    tensors["t1"] = tensors["QnnTensor_3"] = x
    for op in net.ops[2:-1]:
        params = op["params"][1]
        x = (x.astype("f4") @ params["weight"].T + params["bias"]).astype("f2")
        x = np.roll(x, 1, 1) if op["name"] == faulty else x
        tensors[f"t{op['outputs'][0]}"] = tensors[f"{op['name']}_ReluTensor"] = x
    last = f"t{len(net.tensors) - 1}"
    tensors[f"{last}_cast"] = np.moveaxis(x, -1, 1)
    tensors[last] = tensors[f"{last}_cast"].astype("f4")
    folder.mkdir()
    lines = ["\t".join(MNN_COLUMNS)]
    for index, name in enumerate(np.random.default_rng(0).permutation(list(tensors))):
        values = tensors[name]
        values.tofile(folder / f"{name}.raw")
        data_type = {"float16": 0x216, "float32": 0x232}[values.dtype.name]
        dims = "x".join(map(str, values.shape))
        lines.append(f"{index}\t{name}\t{name}.raw\t{data_type}\t{dims}\t2147483647\t0\t0")
    (folder / "manifest_000000.tsv").write_text("\n".join(lines) + "\n")
    return folder


@pytest.mark.parametrize("faulty", [None, "c0", "c23", f"c{LAYERS - 1}"])
def test_a_dump_is_matched_by_number(faulty, tmp_path):
    case = write_case(tower(), tmp_path / "case")
    dump = write_mnn_dump(tower(), tmp_path / "dump", faulty)
    report = tensortap.json("compare", case, dump, status=int(bool(faulty)))
    assert [culprit["node"] for culprit in report["culprits"]] == ([faulty] if faulty else [])
    assert any(f"{LAYERS + 2} are results of the model's ops" in note for note in report["notes"])


def test_a_dump_of_another_file_is_refused(tmp_path):
    other = Net()
    other.op("UnaryOp", other.input(normal(1, 6, 6, 6)))
    dump = write_mnn_dump(tower(), tmp_path / "dump")
    done = tensortap("compare", write_case(other, tmp_path / "case"), dump, status=2)
    assert "the very .mnn file" in done.stderr


def test_dumps_and_profiles_have_mnns_names(tmp_path):
    net = tower()
    case = write_case(net, tmp_path / "case")
    tensortap(
        "run", case, "--no-fusion", "--dump-intermediate-outputs", "--dump-dir", tmp_path / "d"
    )
    rows = read_dump(tmp_path / "d")
    assert [name for name, row in rows.items() if row["helper"] == "0"] == net.tensors
    _, expected = run(case / "model.mnn", net.feed, ["c7"])
    np.testing.assert_allclose(rows["c7"]["values"], expected["c7"], atol=1e-5)
    profile = tensortap.json("bench", case, "--profile", "--runs", 1)["profile"]
    assert {f"c{i}" for i in range(LAYERS)} <= {row["node"] for row in profile}


def test_a_fault_gets_a_fix_and_a_reproducer(tmp_path):
    net = Net()
    y = net.op("UnaryOp", net.input(14 + normal(4, 8)), opType=7, name="grow")
    net.op("UnaryOp", net.op("Permute", y), opType=8, name="shrink")
    case = write_case(net, tmp_path / "case")
    report = tensortap.json("debug", case, "--precision", "fp16", "-o", tmp_path / "out", status=1)
    assert (report["culprits"][0]["node"], report["fix"]["verified"]) == ("grow", True)
    (reproducer,) = (tmp_path / "out").rglob("model.onnx")
    tensortap("test", reproducer.parent)


def test_compile(tmp_path):
    case = write_case(tower(), tmp_path / "case")
    release("compile", case, "-o", case / "model.onnx")
    assert release.placements(case)["c7"] == "qnn"
    release("test", case, "--max-error", 1e-2)


def test_a_file_from_mnn2qnnmodel_runs_its_binary(write, tmp_path):
    """No such file was at hand, so this makes one as MNN's source would, around our own binary."""
    source = peer_case("y = MatMul(x, w)", {"x": normal(2, 8)}, w=normal(8, 4))
    source.model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "rows"
    release("compile", write(source), "--shape", "2x8", "-o", tmp_path / "compiled.onnx")
    nodes = onnx.load(tmp_path / "compiled.onnx").graph.node
    (context,) = [node for node in nodes if node.name == "tensortap_graph_0"]
    binary = next(a.s for a in context.attribute if a.name == "ep_cache_context")
    (tmp_path / "net_57_75.bin").write_bytes(bytes(24) + binary + bytes(8))
    lists = {
        "offset": {"i": [24, 0]},
        "size": {"i": [len(binary), 0]},
        "allGraphName": {"s": [context.name]},
        "allInputShape": {"i": [2, 8]},
        "inputs": {"s": list(context.input)},
        "outputs": {"s": list(context.output)},
    }
    attributes = [{"key": "path", "s": "net_57_75.bin"}]
    attributes += [{"key": key, "list": value} for key, value in lists.items()]
    net = Net()
    net.op(
        "Plugin",
        net.input(normal(2, 8), name="image"),
        name="scores",
        type="QNN",
        attributes=attributes,
    )
    (tmp_path / "net.mnn").write_bytes(net.to_bytes())
    np.save(tmp_path / "x.npy", normal(2, 8).astype("f2"))
    release("run", tmp_path / "net.mnn", "-i", tmp_path / "x.npy", "-o", tmp_path / "out")
    np.testing.assert_allclose(
        np.load(tmp_path / "out/scores.npy"), normal(2, 8) @ normal(8, 4), atol=2e-2
    )
    np.save(tmp_path / "x.npy", normal(3, 8))
    release.refuses("run", tmp_path / "net.mnn", "-i", tmp_path / "x.npy", saying=["3x8", "2x8"])
    release.refuses("compile", tmp_path / "net.mnn", *NPU, "-o", tmp_path / "x", saying=["already"])
