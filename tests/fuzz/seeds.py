"""Valid files for the fuzzers to start from, and the folder in which they work."""

import io
import json

import numpy as np
import onnx
from PIL import Image

from tests.cases.graphs import CASES
from tests.cases.kit import Case, f32, normal
from tests.cases.node_tests import write_node_tests
from tests.e2e.foreign_dumps import as_mnn
from tests.e2e.program import release
from tests.mnn import nets
from tests.mnn.writer import Net
from tests.unit.models import MODELS

LARGEST_SEED = 8000
X = normal(1, 3, 4, 4)
NETWORK = Case(
    """(float[N,3,4,4] x) => (y) {
        w = DequantizeLinear(codes, step)
        c = Conv <pads = [1, 1, 1, 1]> (x, w)
        q = QuantizeLinear(c, step, middle)
        d = DequantizeLinear(q, step, middle)
        r = Relu(d)
        m = Mul(r, r)
        p = GlobalAveragePool(m)
        y = Softmax <axis = 1> (p)
    }""",
    codes=(normal(2, 3, 3, 3) * 9).astype(np.int8),
    step=f32(0.05),
    middle=np.uint8(128),
)


def furnish(folder):
    """Writes the model, and the files that lists, overrides and manifests refer to."""
    onnx.save(NETWORK.model, folder / "model.onnx")
    X.tofile(folder / "a.raw")
    np.save(folder / "b c.npy", X.astype(np.float64))
    np.savez(folder / "d.npz", x=X)
    onnx.save_tensor(onnx.numpy_helper.from_array(X), folder / "e.pb")
    Image.new("RGB", (5, 3)).save(folder / "f.png")
    np.save(folder / "w.npy", normal(2, 3, 3, 3))
    dump = ["--no-fusion", "--dump-intermediate-outputs", "--dump-dir", "ours"]
    release("run", "model.onnx", "-i", "a.raw", *dump, cwd=folder)
    as_mnn(folder / "ours", folder / "mnn")


def with_constant_operands(case):
    """Only the first input stays one. Random axes and shapes would be refused at once."""
    model = onnx.load(case / "model.onnx", load_external_data=False)
    given = [onnx.load_tensor(path) for path in case.glob("test_data_set_0/input_*.pb")]
    later = {port.name for port in model.graph.input[1:]} & {tensor.name for tensor in given}
    later -= {tensor.name for tensor in model.graph.initializer}
    model.graph.initializer.extend(tensor for tensor in given if tensor.name in later)
    kept = [port for port in model.graph.input if port.name not in later]
    model.graph.ClearField("input")
    model.graph.input.extend(kept)
    return model.SerializeToString()


def models(folder):
    (folder / "cases").mkdir()
    write_node_tests(folder / "cases")
    for name, make in CASES.items():
        make().write(folder / "cases" / name)
    found = [with_constant_operands(case) for case in sorted((folder / "cases").iterdir())]
    found += [model.SerializeToString() for model in [*MODELS.values(), NETWORK.model]]
    return [model for model in found if len(model) < LARGEST_SEED]


def mnn_files(_):
    made = [
        nets.make(name, seed)
        for name, (_, count) in nets.MAKERS.items()
        for seed in range(min(count, 12))
    ]
    return [file for file in map(Net.to_bytes, made) if len(file) < LARGEST_SEED]


def compiled_files(folder):
    command = ["compile", "model.onnx", "--shape", "1x3x4x4", "-o", "compiled.onnx"]
    second_shape = ["--shape", "2x3x4x4", "--share-weights"]
    for flags in ([], second_shape, ["--no-fusion", "--dump-intermediate-outputs"]):
        release(*command, *flags, cwd=folder)
        model = onnx.load(folder / "compiled.onnx")
        for node in model.graph.node:
            for attribute in node.attribute:
                if attribute.name == "ep_cache_context":
                    attribute.s = attribute.s[:1]  # so that mutations land on our own bytes
        yield model.SerializeToString()


def arrays(_):
    def saved(save, *arrays, **named):
        file = io.BytesIO()
        save(file, *arrays, **named)
        return file.getvalue()

    for dtype in ("<f4", ">f8", "<f2", "?", "u1", ">i2", "<i8"):
        yield saved(np.save, X[0, :2, :3].astype(dtype))
    yield saved(np.save, np.asfortranarray(X))
    yield saved(np.save, f32(1))
    yield saved(np.savez, a=X[0, 0], b=np.arange(3))
    yield saved(np.savez_compressed, a=X[0, 0])


def manifests(folder):
    return [path.read_bytes() for path in sorted(folder.glob("*/manifest_000000.tsv"))]


def input_lists(_):
    texts = ["x:=a.raw\n", '\ufeff# y\r\n%y\r\n "b c.npy" \r\n', 'd.npz\nx:="e.pb"\rf.png']
    return [text.encode() for text in texts]


def overrides(_):
    entries = [
        {"kind": "cpu", "node": "Conv_c"},
        {"kind": "widen", "tensor": "c", "range": 2},
        {"kind": "widen", "tensor": "w", "values": "w.npy"},
        {"kind": "widen", "tensor": "m"},
        {"kind": "rescale", "node": "Mul_m", "tensor": "r", "factor": 0.5},
    ]
    for chosen in [entries, *([entry] for entry in entries)]:
        file = {"format": "tensortap-overrides", "version": 1, "overrides": chosen}
        yield json.dumps(file).encode()


SEEDS = {
    "onnx": models,
    "mnn": mnn_files,
    "compiled": compiled_files,
    "npy": arrays,
    "manifest": manifests,
    "input_list": input_lists,
    "overrides": overrides,
}
