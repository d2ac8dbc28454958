"""What is past a stated limit is refused at once, in a process that could not afford to try."""

import resource
import struct
import zipfile
import zlib

import numpy as np
import onnx
import pytest
from onnx import helper

from tests.cases.kit import Case, i64
from tests.e2e.program import CNN, release


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


def refuses(*words, saying):
    release.refuses("run", *words, "--threads", 1, saying=["limit", *saying], preexec_fn=cap)


def nested(depth):
    """Built from the outside in, since Python's protobuf will not copy a message this deep."""
    case = Case("(bool go) => (y0) {}")
    graph = case.model.graph
    for level in range(depth):
        node = graph.node.add(op_type="If", input=["go"], output=[f"y{level}"])
        other = onnx.parser.parse_graph(f"other () => (n{level}) {{ n{level} = Not(go) }}")
        node.attribute.append(helper.make_attribute("else_branch", other))
        graph = node.attribute.add(name="then_branch", type=onnx.AttributeProto.GRAPH).g
        graph.output.add(name=f"y{level + 1}")
    graph.node.add(op_type="Not", input=["go"], output=[f"y{depth}"])
    return case


def test_nesting(write):
    release("run", write(nested(32)) / "model.onnx")
    for depth in (33, 2000):
        refuses(write(nested(depth)) / "model.onnx", saying=["nested", "32"])


def test_rank(write):
    case = Case("(float[1] x) => (y) { y = Reshape(x, ones) }", ones=i64([1] * 9))
    refuses(write(case) / "model.onnx", saying=["Reshape_y", "rank 9"])


def test_nodes(write):
    case = Case("(float[1] t0) => (t1) {}")
    for i in range(2**18 + 1):
        case.model.graph.node.add(op_type="Neg", input=[f"t{i}"], output=[f"t{i + 1}"])
    refuses(write(case) / "model.onnx", saying=["262144 nodes"])


@pytest.mark.parametrize(
    "text",
    [
        "(float[1] x) => (y) { y = Expand(x, huge) }",
        "(float[1] x) => (y) { c = ConstantOfShape(huge) y = Add(x, c) }",
        "(float[100000,1] x) => (y) { t = Transpose(x) p = MatMul(x, t) y = ReduceSum(p) }",
        "(float[100000,100000] x) => (y) { y = Neg(x) }",
    ],
)
def test_tensor_bytes(text, write):
    refuses(write(Case(text, huge=i64([100_000, 100_000]))) / "model.onnx", saying=["16 GiB"])


@pytest.mark.parametrize("start", ['many, ""', '"", always'])
def test_loop_trips(start, write):
    body = """step (int64 i, bool go, float[1] a) => (bool again, float[1] b) {
        again = Identity(go)
        b = Neg(a)
    }"""
    text = f"(float[1] x) => (y) {{ y = Loop({start}, x) <body = {body}> }}"
    case = Case(text, many=i64(2**62), always=np.True_)
    refuses(write(case) / "model.onnx", saying=["Loop_y", "4194304 trips"])


def test_unpacked_size(tmp_path):
    path = tmp_path / "zeros.npz"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("image.npy", b"0")
        archive.getinfo("image.npy").file_size = 3 << 30
    refuses(CNN, "-i", path, saying=[path, "2 GiB"])


def test_a_size_that_the_archive_could_not_hold_is_damage(tmp_path):
    with zipfile.ZipFile(tmp_path / "x.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("image.npy", b"0")
        archive.getinfo("image.npy").file_size = 3 << 29
    release.refuses("run", CNN, "-i", tmp_path / "x.npz", saying=["damaged"], preexec_fn=cap)


def test_zeros_compress_as_far_as_they_like(write, tmp_path):
    np.savez_compressed(tmp_path / "x.npz", x=np.zeros(1 << 24, "f4"))
    model = write(Case("(float[N] x) => (y) { y = Neg(x) }")) / "model.onnx"
    release("run", model, "-i", tmp_path / "x.npz")


def write_png(path, side, *data):
    def chunk(kind, data):
        body = kind + data
        return struct.pack(">I", len(data)) + body + struct.pack(">I", zlib.crc32(body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    chunks = [header, *(chunk(b"IDAT", part) for part in data), chunk(b"IEND", b"")]
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
    return path


def test_pixels(tmp_path):
    path = write_png(tmp_path / "vast.png", 20000, zlib.compress(b""))
    refuses(CNN, "-i", path, saying=[path, "2^28 pixels"])


def test_a_png_unpacks_no_further_than_its_size(tmp_path):
    rows = zlib.compress(bytes(17 * 16))
    release("run", CNN, "-i", write_png(tmp_path / "split.png", 16, rows[:5], b"", rows[5:]))
    path = write_png(tmp_path / "swollen.png", 16, zlib.compress(bytes(1 << 24)))
    refuses(CNN, "-i", path, saying=[path, "unpacks"])
    path = write_png(tmp_path / "cut.png", 16, rows[:5])
    release.refuses("run", CNN, "-i", path, saying=[path, "not a whole"])
