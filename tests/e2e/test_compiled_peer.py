"""Compiled files pass both ways between tensortap and ONNX Runtime's QNN provider."""

import zipfile

import numpy as np
import onnx
import pytest

from bench.npu_peer import open_session
from tests.cases.kit import Case, describe, f32, i64, normal
from tests.cases.qdq import qdq_case
from tests.e2e.program import tensortap


def floats():
    text = """(float[1,3,6,6] x, int64[2] ids) => (float[1,4,4,4] y, float[2,8] rows) {
        c = Conv(x, w) y = Relu(c) rows = Gather(table, ids)
    }"""
    case = Case(text, w=normal(4, 3, 3, 3), table=normal(5, 8))
    return case, {"x": normal(1, 3, 6, 6), "ids": i64([4, 1])}


def two_partitions():
    text = """(float[2,8] x, float k) => (float[2,8] y, float total) {
        p = MatMul(x, w) wide = Cast <to = 11> (p) summed = CumSum(wide, one)
        narrow = Cast <to = 1> (summed) y = Mul(narrow, k) total = ReduceSum <keepdims = 0> (p)
    }"""
    return Case(text, w=normal(8, 8), one=i64(1)), {"x": normal(2, 8), "k": f32(3)}


def quantised(dtype=np.uint8, name="uint8"):
    text = f"""({name}[2,8] x) => (float[2,8] y) {{
        real = DequantizeLinear(x, scale, zero) w = DequantizeLinear(codes, small)
        p = MatMul(real, w) q = QuantizeLinear(p, scale, zero) y = DequantizeLinear(q, scale, zero)
    }}"""
    zero = dtype(128 + np.iinfo(dtype).min)
    codes = np.int8(normal(8, 8) * 30)
    case = Case(text, scale=f32(0.05), zero=zero, small=f32(0.01), codes=codes)
    return case, {"x": (zero + normal(2, 8) * 20).astype(dtype)}


def signed():
    return quantised(np.int8, "int8")


def our_outputs(case, inputs, folder, *words):
    np.savez(folder / "inputs.npz", **inputs)
    tensortap("run", *words, "-i", folder / "inputs.npz", "-o", folder / "out")
    return [np.load(folder / f"out/{output.name}.npy") for output in case.model.graph.output]


@pytest.mark.parametrize("make", [floats, two_partitions, quantised, signed])
def test_the_provider_runs_our_file(make, write, tmp_path):
    case, inputs = make()
    folder, out = write(case), tmp_path / "ours.onnx"
    tensortap("compile", folder, "--soc", "SM8650", "-o", out)
    onnx.checker.check_model(out, full_check=True)
    ours = our_outputs(case, inputs, tmp_path, folder / "model.onnx", "--backend", "qnn")
    session = open_session(out, fallback=make not in (floats, quantised))
    for theirs, online in zip(session.run(None, inputs), ours, strict=True):
        # At a float32 edge HTP rounds ties away from zero, so an input may be one FP16 step off.
        np.testing.assert_allclose(theirs, online, rtol=2**-9, strict=True)
    np.testing.assert_equal(our_outputs(case, inputs, tmp_path, out), ours)


def compile_with(folder, embeds):
    out = folder / "theirs.onnx"
    settings = {
        "ep.context_enable": 1,
        "ep.context_embed_mode": embeds,
        "ep.context_file_path": out,
    }
    open_session(folder / "model.onnx", fallback=True, **settings)
    return out


@pytest.mark.parametrize("embeds", [0, 1])
@pytest.mark.parametrize("make", [floats, two_partitions, quantised])
def test_we_run_the_providers_file(make, embeds, write, tmp_path):
    case, inputs = make()
    out = compile_with(write(case), embeds)
    assert "qnn" in tensortap.placements(out).values()
    ours = our_outputs(case, inputs, tmp_path, out)
    for mine, theirs in zip(ours, open_session(out, fallback=True).run(None, inputs), strict=True):
        np.testing.assert_array_equal(mine, theirs, strict=True)


def test_ports_are_checked_against_the_binary(write):
    out = compile_with(write(floats()[0]), embeds=0)
    whole = out.read_bytes()

    def refused(change, *saying):
        model = onnx.load_from_string(whole)
        change(model.graph)
        onnx.save(model, out)
        tensortap.refuses("run", out, saying=saying)

    def kind(port):
        return port.type.tensor_type

    refused(lambda g: setattr(kind(g.input[0]).shape.dim[3], "dim_value", 5), "1x3x6x5", "1x3x6x6")
    refused(
        lambda g: setattr(kind(g.input[1]), "elem_type", onnx.TensorProto.INT32), "'ids'", "int64"
    )
    refused(lambda g: setattr(kind(g.output[1]).shape.dim[0], "dim_value", 1), "'rows'", "2x8")
    refused(lambda g: g.node[0].input.pop(), "its binary has")
    [binary] = out.parent.glob("*.bin")
    binary.write_bytes(binary.read_bytes()[:100])
    refused(lambda g: None, "damaged")
    binary.unlink()
    refused(lambda g: None, binary.name)


def test_context_nodes_may_feed_each_other(write, tmp_path):
    """Without its marks, our own file is another producer's chain of three graphs."""
    case, inputs = floats()
    out = tmp_path / "chain.onnx"
    tensortap("compile", write(case), "-o", out)
    expected = our_outputs(case, inputs, tmp_path, out)
    model = onnx.load(out)
    assert [node.op_type for node in model.graph.node] == ["EPContext"] * 3
    model.ClearField("metadata_props")
    model.ClearField("producer_name")
    onnx.save(model, out)
    for chained, whole in zip(our_outputs(case, inputs, tmp_path, out), expected, strict=True):
        np.testing.assert_array_equal(np.float16(chained), np.float16(whole))


def test_the_providers_names_bind_whatever_the_order(write, tmp_path):
    """For a QDQ model it renames the binary's tensors, and lists how."""
    lines = ["a = Tanh(x)", "b = Sigmoid(x)", "y = Add(a, b)"]
    case = qdq_case(lines, {"x": normal(2, 8)}, "uint8")
    case.model.graph.output.extend(describe({"a": normal(2, 8)}))
    case.calls.clear()
    inputs = {"x_given": normal(2, 8)}
    out = compile_with(write(case), embeds=1)
    expected = open_session(out, fallback=True).run(None, inputs)
    model = onnx.load(out)
    (node,) = [node for node in model.graph.node if node.op_type == "EPContext"]
    assert len(node.output) == 2 and "io_name_overrides" in [each.name for each in node.attribute]
    node.output.reverse()
    onnx.save(model, out)
    np.testing.assert_equal(our_outputs(case, inputs, tmp_path, out), expected)


def test_shared_weights_in_any_file_are_kept_from_the_emulator(write, tmp_path):
    case = Case("(float[n, 64] x) => (y) {y = MatMul(x, w)}", w=normal(64, 64))
    out = tmp_path / "shared.onnx"
    tensortap("compile", write(case), "--share-weights", "-o", out, 2, "1x64", "2x64")
    model = onnx.load(out)
    model.ClearField("metadata_props")
    model.ClearField("producer_name")
    onnx.save(model, out)
    tensortap.refuses("run", out, saying=["shares its weights", "emulator"])


def test_a_file_for_several_socs_is_refused_by_name(write):
    out = compile_with(write(floats()[0]), embeds=0)
    [binary] = out.parent.glob("*.bin")
    contents = binary.read_bytes()
    with zipfile.ZipFile(binary, "w") as container:
        container.writestr("htp.cache.57.0", contents)
    tensortap.refuses("run", out, saying=["DLC", "one SoC"])
