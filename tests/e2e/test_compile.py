"""Compiled files: they must behave as the online build does, and refuse what they cannot do."""

import numpy as np
import onnx
import pytest

from tests.cases.kit import Case, f32, i64, normal, peer_case
from tests.e2e.program import CNN, full_disk_after, tensortap

DUMP = "--dump-intermediate-outputs"


def asked(case, *samples):
    for inputs in samples:
        case.ask_peer(**inputs)
    return case


def batches(case, *sizes):
    return asked(case, *({"x": normal(size, 8)} for size in sizes))


def dense():
    text = "(float[N,8] x) => (float[N,8] y) { p = MatMul(x, w) y = Relu(p) }"
    return batches(Case(text, w=normal(8, 8)), 1, 2, 1)


def conv_relu_conv():
    weights = {"v": normal(4, 3, 3, 3), "w": normal(2, 4, 1, 1)}
    return peer_case(
        "a = Conv(x, v) b = Relu(a) y = Conv(b, w)", {"x": normal(1, 3, 6, 6)}, **weights
    )


def bool_and_16_bits():
    nodes = """half = Cast <to = 10> (x) twice = Add(half, half) wide = Cast <to = 1> (twice)
        codes = QuantizeLinear(wide, scale, zero) back = DequantizeLinear(codes, scale, zero)
        large = Greater(back, x) y = Where(large, back, x)"""
    return peer_case(nodes, {"x": normal(2, 8)}, opset=21, scale=f32(1e-3), zero=np.uint16(30000))


def split_by_the_cpu():
    """Doubles stay on the CPU, and read the shape and the type of tensors inside the NPU."""
    text = """(float[N,8] x) => (float[N,8] y, int64[2] shape, float[N,8] x) {
        p = MatMul(x, w) q = Relu(p) again = Shape(p) shape = Shape(p) twice = Shape(p)
        wide = Cast <to = 11> (q) root = Sqrt(wide) same = Reshape(root, twice)
        sizes = Cast <to = 11> (again) last = Gather(sizes, one) scaled = Div(same, last)
        narrow = CastLike(scaled, p) y = MatMul(narrow, w)
    }"""
    return batches(Case(text, w=normal(8, 8), one=i64(1)), 1, 2, 1)


def folded_at_one_shape_only():
    """The ramp is small enough to fold at the first shape, and runs at the second."""
    text = """(float[N,8] x) => (float[N,8] y) {
        shape = Shape(x) ones = Expand(one, shape) ramp = Mul(ones, w) y = Add(x, ramp)
    }"""
    return batches(Case(text, one=f32(1), w=normal(8)), 2, 600)


def with_later_stages():
    text = """(float[N,8] x) => (float[N,8] y, int64[2,K] found) {
        p = MatMul(x, w) large = Greater(x, zero) found = NonZero(large)
        total = ReduceSum <keepdims = 0> (x) go = Greater(total, zero)
        chosen = If(go) <then_branch = a () => (float[N,8] t) { t = MatMul(p, w) },
            else_branch = b () => (float[N,8] e) { e = Sub(p, zero) }>
        y = Relu(chosen)
    }"""
    samples = ({"x": sign * np.abs(normal(2, 8))} for sign in (1, -1))
    return asked(Case(text, w=normal(8, 8), zero=f32(0)), *samples)


def cut_through_a_function():
    text = """(float[N,8] x) => (float[N,8] y) {
        a = local.Step <slope = 0.5> (x, w) y = local.Step(a, w)
    }"""
    case = Case(text, domains=[("local", 1)], w=normal(8, 8))
    function = """<domain: "local", opset_import: ["": 17]>
    Step <slope: float = 0.25> (u, k) => (v) {
        p = MatMul(u, k) wide = Cast <to = 11> (p) half = Constant <value_float: float = @slope> ()
        c = Cast <to = 11> (half) m = Mul(wide, c) g = LeakyRelu <alpha: float = @slope> (m)
        v = Cast <to = 1> (g)
    }"""
    case.model.functions.append(onnx.parser.parse_function(function))
    x, w = normal(2, 8), normal(8, 8)
    a = x @ w * 0.5
    b = np.maximum(a, a * 0.5) @ w * 0.25
    return case.call({"x": x}, np.maximum(b, b * 0.25))


def old_opset_with_external_data():
    text = """(float[2,8] x) => (float[2,8] y) {
        p = MatMul(x, w) wide = Cast <to = 11> (p) sum = Add(wide, bias)
        cut = Slice <starts = [0], ends = [2], axes = [0]> (sum) y = Cast <to = 1> (cut)
    }"""
    case = batches(Case(text, opset=9, ir_version=4, w=normal(8, 8), bias=np.arange(8.0)), 2)
    bias = case.model.graph.initializer[1]
    case.attach("bias.bin", bias.raw_data)
    onnx.external_data_helper.set_external_data(bias, "bias.bin")
    bias.ClearField("raw_data")
    return case


CASES = {
    conv_relu_conv: [],
    bool_and_16_bits: [],
    split_by_the_cpu: ["1x8", "2x8"],
    folded_at_one_shape_only: ["2x8", "600x8"],
    with_later_stages: ["2x8"],
    cut_through_a_function: ["2x8"],
    old_opset_with_external_data: [],
}


def dumped(folder, *words):
    """Every manifest and raw file of a run, by name."""
    tensortap("run", *words, DUMP, "--dump-dir", folder)
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != "dump.json"}


@pytest.mark.parametrize(
    ("make", "flags"), [(make, []) for make in CASES] + [(split_by_the_cpu, ["--no-fusion"])]
)
def test_a_debug_build_dumps_what_the_online_build_does(make, flags, write, tmp_path):
    case = write(make())
    online = dumped(tmp_path / "online", case, "--backend", "qnn", *flags)
    placements = tensortap.json("inspect", case, "--backend", "qnn", *flags)["nodes"]
    compiled = tmp_path / "compiled.onnx"
    shapes = [f"--shape={shape}" for shape in CASES[make]]
    tensortap("compile", case, *shapes, *flags, DUMP, "-o", compiled)
    assert dumped(tmp_path / "ahead", compiled, "-i", case) == online
    assert tensortap.json("inspect", compiled, "-i", case)["nodes"] == placements
    compiled.replace(case / "model.onnx")
    (case / "bias.bin").unlink(missing_ok=True)
    tensortap("test", case, "--max-error", 5e-3)


def test_cpu_nodes_stay_as_standard_onnx(write, tmp_path):
    case = old_opset_with_external_data()
    tensortap("compile", write(case), "-o", tmp_path / "out.onnx")
    model = onnx.load(tmp_path / "out.onnx")
    onnx.checker.check_model(model)
    kept = [node for node in model.graph.node if not node.name.startswith("tensortap_graph")]
    outline = [(node.name, node.op_type, node.output) for node in kept]
    assert outline == [(node.name, node.op_type, node.output) for node in case.model.graph.node[1:]]
    constants = [tensor.name for tensor in model.graph.initializer]
    assert constants == ["Slice_cut/starts", "Slice_cut/ends", "bias"]  # the old attributes too


@pytest.mark.parametrize("position", [0, 1, 2, 3, 4])
def test_the_dump_flag_goes_anywhere_around_a_list_of_shapes(position, write, tmp_path):
    case, out = write(dense()), tmp_path / "out.onnx"
    words = [case, 2, "1x8", "2x8"]
    words.insert(position, "--dump_intermediate_outputs")
    tensortap("compile", "--soc", "SM8650", "-o", out, *words)
    files = dumped(tmp_path / "dump", out, "-i", case)
    manifests = [files[name].decode().splitlines()[1:] for name in sorted(files) if "manif" in name]
    seen = [[(row.split("\t")[1], row.split("\t")[4]) for row in rows] for rows in manifests]
    assert seen == [[(name, shape) for name in "xpy"] for shape in ("1x8", "2x8", "1x8")]


def test_a_plain_build_dumps_its_edges_and_says_how_to_get_more(write, tmp_path):
    case, out, folder = write(dense()), tmp_path / "out.onnx", tmp_path / "dump"
    for flags, names, advice in [
        ([], "xy", "not a debug"),
        ([DUMP, "--dump-filter=p"], "xpy", "only 'p'"),
    ]:
        tensortap("compile", case, "--shape", "1x8", "-o", out, *flags)
        said = tensortap("run", out, DUMP, "--dump-dir", folder).stderr
        assert advice in said
        assert f"compile {DUMP}" in said
        assert "".join(path.stem[-1] for path in sorted(folder.glob("*.raw"))) == names


def test_the_file_says_what_it_is_and_refuses_anything_else(write, tmp_path):
    out = tmp_path / "out.onnx"
    tensortap("compile", write(dense()), "--soc", "SM8850", "-o", out, 3, "1x8", "2x8", "1x8")
    record = tensortap.json("inspect", out)["compiled"]
    assert (record["format_version"], record["soc"], record["graphs"]) == (1, "SM8850", 2)
    assert record["sdk_version"] == tensortap.json("doctor")["qnn"]["build"]
    assert [entry["inputs"] for entry in record["shapes"]] == [[[1, 8]], [[2, 8]]]
    [y] = record["shapes"][1]["tensors"]
    assert (y["name"], y["nodes"], y["layout"], y["shape"]) == ("y", ["Relu_y"], "onnx", [2, 8])
    assert tensortap.json("bench", out, "--runs", 1, "--no-fallback")["backend"] == "qnn"
    tensortap.refuses("run", out, "--shape", "3x8", saying=["3x8", "1x8, 2x8"])
    tensortap.refuses("run", out, "--soc", "57", saying=["for SM8850, not SM8650"])
    tensortap.refuses("run", out, "--backend", "cpu", saying=["compiled for the qnn"])
    tensortap.refuses("compile", out, "-o", tmp_path / "again.onnx", saying=["already compiled"])


def test_shared_weights_are_stored_once_and_kept_from_the_emulator(write, tmp_path):
    case = write(
        Case("(float[N,512] x) => (float[N,512] y) { y = MatMul(x, w) }", w=normal(512, 512))
    )
    apart, shared = tmp_path / "apart.onnx", tmp_path / "shared.onnx"
    tensortap("compile", case, "-o", apart, 2, "1x512", "2x512")
    tensortap("compile", case, "-o", shared, 2, "1x512", "2x512", "--share-weights")
    weight_bytes = 512 * 512 * 2
    assert weight_bytes < shared.stat().st_size < 2 * weight_bytes < apart.stat().st_size
    assert tensortap.json("inspect", shared)["compiled"]["shares_weights"]
    tensortap.refuses("run", shared, saying=["emulator", "without --share-weights"])


def checksum(data):
    """Written from docs/formats.md."""
    value = len(data)
    words = np.frombuffer(data + bytes(16 - len(data) % 8), "<u8").tolist()
    for word in words:
        value = (value ^ word) * 0x9E3779B97F4A7C15 % 2**64
        value ^= value >> 32
    return b"%016x" % value


def test_damage_is_refused(write, tmp_path):
    out = tmp_path / "out.onnx"
    tensortap("compile", write(dense()), "-o", out, 2, "1x8", "2x8")
    whole = out.read_bytes()
    assert whole[-16:] == checksum(whole[:-16])
    for at in [*range(0, 24, 4), *range(24, len(whole), len(whole) // 12), *range(-200, 0, 19)]:
        flipped = bytearray(whole)
        flipped[at] ^= 4
        for data in (flipped, whole[:at]):
            out.write_bytes(data)
            tensortap.refuses("run", out, saying=[out])
    model = onnx.load_from_string(whole)
    next(e for e in model.metadata_props if e.key == "tensortap.format_version").value = "2"
    onnx.save(model, out)
    tensortap.refuses("run", out, saying=["version 2", "newer tensortap"])


def test_a_record_that_disagrees_with_its_binary_is_refused(tmp_path):
    out = tmp_path / "out.onnx"
    tensortap("compile", CNN, "-o", out, DUMP)
    whole = out.read_bytes()[:-16]
    # The record's dimensions of one tap, 1x8x16x16, become 1x4x16x16.
    changed = whole.replace(
        b"\x20\x01\x20\x08\x20\x10\x20\x10", b"\x20\x01\x20\x04\x20\x10\x20\x10", 1
    )
    out.write_bytes(changed + checksum(changed))
    tensortap.refuses("run", out, saying=["1x4x16x16", "context binary was built for"])


def test_what_waits_on_data_is_left_or_refused_with_the_cause(write, tmp_path):
    out = tmp_path / "out.onnx"
    done = tensortap("compile", write(with_later_stages()), "--shape", "2x8", "-o", out)
    assert "3 nodes cannot be built ahead" in done.stderr
    keyed = Case("(float[8] x, int64[2] to) => (float[A,B] y) { r = Reshape(x, to) y = Relu(r) }")
    tensortap.refuses("compile", write(keyed), "-o", out, saying=["values of input 'to'"])
    doubles = Case("(double[8] x) => (double[8] y) { y = Neg(x) }")
    tensortap.refuses("compile", write(doubles), "-o", out, saying=["'Neg_y' cannot"])


def test_values_that_decide_shapes_come_from_samples_and_are_checked(write, tmp_path):
    text = "(float[8] x, int64[2] to) => (float[A,B] y) { r = Reshape(x, to) y = Relu(r) }"
    samples = [{"x": normal(8), "to": i64(to)} for to in ([2, 4], [4, 2], [8, 1])]
    case, out = write(asked(Case(text), *samples[:2])), tmp_path / "out.onnx"
    tensortap("compile", case, "-i", case, DUMP, "-o", out)
    online = dumped(tmp_path / "online", case, "--backend", "qnn")
    assert dumped(tmp_path / "ahead", out, "-i", case) == online
    assert tensortap.json("run", out)["outputs"][0]["shape"] == [2, 4]
    other = write(asked(Case(text), samples[2]))
    tensortap.refuses("run", out, "-i", other, saying=["input 'to'", "compiled for others"])


def test_bad_usage_loses_nothing(write, tmp_path):
    case, out = write(dense()), tmp_path / "out.onnx"
    model = (case / "model.onnx").read_bytes()
    (tmp_path / "link.onnx").symlink_to(case / "model.onnx")
    for words, saying in [
        (["--shape", "1x8"], "needs -o"),
        (["-o", out], "--shape"),
        (["-o", out, "1x8"], "not a count"),
        (["-o", out, 2, "1x8"], "but 1 follow"),
        (["-o", out, 1, "1x9"], "takes ?x8"),
        (["-o", out, 1, "1x8", "--backend", "cpu"], "only the qnn"),
        (["-o", tmp_path / "link.onnx", 1, "1x8"], "model being compiled"),
        (["-o", tmp_path / "no/out.onnx", 1, "1x8"], "No such file"),
        (["-o", tmp_path, 1, "1x8"], "not a regular file"),
    ]:
        tensortap.refuses("compile", case, *words, saying=[saying])
    assert (case / "model.onnx").read_bytes() == model
    assert not out.exists()


@pytest.mark.parametrize("words", [["compile", "-o", "old"], ["run", DUMP, "--dump-dir", "dump"]])
def test_a_full_disk_is_an_error_and_leaves_no_short_file(words, tmp_path):
    (tmp_path / "old").write_text("mine")
    options = {"cwd": tmp_path, "preexec_fn": full_disk_after(1024)}
    tensortap.refuses(*words, CNN, saying=["cannot write", "too large"], **options)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("old", "mine")]
