"""A useless result is never healthy, and a sound one that looks like it is."""

import json

import numpy as np
import pytest

from tests.cases.kit import MICROSOFT, f32, i64, normal, peer_case
from tests.cases.networks import Net
from tests.e2e.program import FP16, NPU, RAW_NPU, release, tensortap
from zoo.catalogue import case as zoo_case


def judge(*words, healthy, program=tensortap, **options):
    """Also checks what must hold of every report."""
    report = program.json("debug", *words, status=int(not healthy), **options)
    assert (report["verdict"] == "healthy") == healthy
    if healthy:
        assert report["error"] <= report["bound"]
        assert all(output["passed"] for output in report["outputs"])
        assert report["first_bad_sample"] is None
    if report["fix"] and report["fix"]["verified"]:
        assert report["fix"]["error"] <= report["bound"]
    return report


def culprits(report):
    return [culprit["node"] for culprit in report["culprits"]]


def masked_classifier(gain, mask):
    """With a large gain, the divisor is one for which HTP's Div gives 0."""
    n = Net()
    x = n.token_stem(gain)
    share = n.op("Div", x, n.op("ReduceSum", n.op("Abs", x), i64([-1])))
    return n.finish(n.op("Add", n.dense(share, gain=40), f32([0] * 24 + [mask] * 8)))


@pytest.mark.parametrize("mask", [-1e4, -1e9])
def test_a_mask_hides_no_fault(mask, write):
    report = judge(write(masked_classifier(1000, mask)), *RAW_NPU, healthy=False)
    assert (culprits(report), report["fix"]["verified"]) == (["Div_t6"], True)
    judge(write(masked_classifier(1, mask)), *RAW_NPU, healthy=True)


def test_large_channels_hide_no_fault_in_the_same_layer(write):
    divisors = f32([0.0125] * 4 + [25000] * 4)[:, None]
    case = peer_case("y = Div(x, d)", {"x": normal(1, 8, 64) * 100}, d=divisors)
    assert culprits(judge(write(case), *RAW_NPU, healthy=False)) == ["Div_y"]


def detector(*joined_encoding):
    """Boxes up to 640 and scores up to 1, in one tensor. With no encoding it is in floats."""
    n = Net(opset=21)

    def encode(x, *encoding):
        return n.quantised(x, *encoding) if joined_encoding else x

    def head(rows):
        w = n.normal(rows, 16, 1, scale=0.2).clip(-0.6, 0.6)
        sums = n.op("Conv", x, n.dequantised(w, 0.005) if joined_encoding else w)
        return encode(n.op("Sigmoid", encode(sums, 1 / 32, 128)), 1 / 256, 0)

    x = encode(n.input(n.normal(1, 16, 100).clip(-3.9, 3.9)), 1 / 32, 128)
    boxes = encode(n.op("Mul", head(4), 640.0), 640 / 255, 0)
    joined = n.op("Concat", boxes, head(8), attributes="axis = 1")
    return n.finish(n.op("Identity", encode(joined, *joined_encoding)))


def test_scores_that_are_all_zero_beside_good_boxes(write):
    original = ("--float-model", write(detector()))
    report = judge(write(detector(640 / 255, 0)), *original, healthy=False)
    assert (culprits(report), report["fix"]["verified"]) == (["Concat_t7"], True)
    assert "output 't8'" in report["reason"]
    judge(write(detector(640 / 65535, 0, "uint16")), *original, healthy=True)


def test_a_coarse_tensor_that_magnifies_steps_is_named_and_widened(write):
    n = Net()
    x = n.quantised(n.input(n.normal(1, 4, 16, 16)), 0.03, 128)
    for _ in range(3):
        x = n.quantised(n.quantised_conv(x, gain=0.17), 0.03, 128)
    coarse = n.quantised_conv(x, gain=0.17)
    x = n.quantised(n.quantised_conv(n.quantised(coarse, 1.5, 128), gain=0.17), 0.04, 128)
    case = write(n.finish(n.quantised(n.op("Softmax", x, attributes="axis = 1"), 1 / 256, 0)))
    report = judge(case, *RAW_NPU, healthy=False)
    assert (culprits(report), report["fix"]["verified"]) == ([n.node_names[coarse]], True)
    judge(case, *RAW_NPU, "--overrides", report["fix"]["file"], healthy=True)
    assert "quantised to 8 bits" in tensortap("debug", case, *NPU, status=1).stdout


@pytest.mark.slow
def test_quantising_does_not_excuse_everything():
    judge(zoo_case("pplcnet-qdq-u8u8"), *NPU, healthy=False, program=release)
    judge(zoo_case("resnet18-qdq-u8u8"), *NPU, healthy=True, program=release)


def test_where_rounding_excuses_more_the_bound_says_so(write):
    n = Net()
    x = n.input(n.normal(16, 32))
    for _ in range(16):
        x = n.op("Sin", n.dense(x, gain=1.8))
    case = write(n.finish(x))
    report = judge(case, *FP16, healthy=True)
    assert report["usual_bound"] == 1e-2 < report["error"]
    assert "which allows for rounding" in tensortap("debug", case, *FP16).stdout
    assert judge(case, *FP16, "--max-error", 1e-2, healthy=False)["bound"] == 1e-2


def test_a_verdict_says_which_inputs_it_rests_on(write, tmp_path):
    case = write(peer_case("y = Relu(x)", {"x": normal(4)}))
    np.save(tmp_path / "cat.npy", normal(4))
    real = judge(case, "-i", tmp_path / "cat.npy", healthy=True)
    assert (real["inputs"], real["samples"][0]["name"]) == (str(tmp_path / "cat.npy"), "cat.npy")
    assert "random" not in json.dumps(real)
    assert judge(case, healthy=True)["inputs"] == f"the case '{case}'"
    assert judge(case / "model.onnx", healthy=True)["inputs"] == "seeded random data"
    assert "Inputs     seeded random data" in tensortap("debug", case / "model.onnx").stdout


@pytest.mark.parametrize("flag", ["--no-fusion", "--backend reference"])
def test_a_fault_of_the_cpu_backend_is_named(flag, write):
    case = write(peer_case("a = Abs(x) b = Transpose(a) y = Sqrt(b)", {"x": normal(8, 16)}))
    faulty = {
        "TENSORTAP_WORKER": str(tensortap.path.with_name("faulty_worker")),
        "TENSORTAP_FAULTS": "layout 1 b",
        "TENSORTAP_CURING_FLAG": flag,
    }
    report = judge(case, healthy=False, env=faulty)
    assert (report["verdict"], culprits(report)) == ("faulty", ["Transpose_b"])
    assert (report["cure"], report["fix"]) == (flag, None)


def test_a_wrong_rewrite_is_named(write):
    gelu = "s{1} = Div(x{0}, root) e{1} = Erf(s{1}) g{1} = Add(e{1}, one) h{1} = Mul(x{0}, half)"
    nodes = " ".join(f"{gelu} x{{1}} = Mul(h{{1}}, g{{1}})".format(i, i + 1) for i in range(4))
    numbers = {"root": f32(2**0.5), "one": f32(1), "half": f32(0.5)}
    case = write(peer_case(nodes, {"x0": normal(8, 16)}, "x4", **numbers))
    worker = {"TENSORTAP_WORKER": str(tensortap.path.with_name("miscompiling_worker"))}
    judge(case, "--check-rewrites", healthy=True, env=worker)

    wrong = worker | {"MISCOMPILED_NODE": "Mul_x3"}
    done = tensortap("debug", case, "--check-rewrites", env=wrong, status=(2, 3))
    assert "'fuse Gelu'" in done.stderr and "'Mul_x3'" in done.stderr
    report = judge(case, healthy=False, env=wrong)
    assert report["cure"] == "--no-fusion"
    assert "the outputs go wrong with the rewrite 'fuse Gelu' at node 'Mul_x3'" in report["notes"]


@pytest.mark.parametrize(
    "flags",
    [
        ("--soc", "SM8650"),
        ("--no-fallback",),
        ("--vtcm-mb", 4),
        ("--htp-performance-mode", "burst"),
    ],
    ids=str,
)
def test_the_npus_flags_select_it(flags, write):
    case = write(peer_case("y = Relu(x)", {"x": normal(4)}))
    assert release.json("run", case, *flags)["backend"] == "qnn"
    release.refuses("run", case, *flags, "--backend", "cpu", saying=[flags[0], "cpu"])


def products_with_odd_weights():
    x, w = normal(4, 64), normal(64, 32)
    codes = {"codes": np.round(w * 30).astype("i1"), "step": f32(1 / 30)}
    attention = "y = com.microsoft.Attention<num_heads = 2>(x, w, b)"
    return {
        "fp16": peer_case("y = MatMul(x, w)", {"x": x.astype("f2")}, w=w.astype("f2")),
        "rank_3": peer_case("y = MatMul(x, w)", {"x": x}, w=normal(3, 64, 32)),
        "dequantised": peer_case(
            "w = DequantizeLinear(codes, step) y = MatMul(x, w)", {"x": x}, **codes
        ),
        "fused": peer_case(
            "y = com.microsoft.FusedMatMul<transB = 1>(x, w)", {"x": x}, domains=MICROSOFT, w=w.T
        ),
        "attention": peer_case(
            attention, {"x": x[None]}, domains=MICROSOFT, w=normal(64, 96) / 8, b=normal(96)
        ),
    }


@pytest.mark.parametrize(
    ("name", "flags"),
    [(name, ()) for name in products_with_odd_weights()]
    + [("fp16", NPU), ("dequantised", ("--no-fusion",))],
    ids=str,
)
def test_rounded_weights_are_a_fault_of_precision(name, flags, write):
    case = write(products_with_odd_weights()[name])
    report = judge(case, "--weights", "int4", "--max-error", 1e-2, *flags, healthy=False)
    assert [culprit["kind"] for culprit in report["culprits"]] == ["precision"]


def test_a_node_that_falls_back_keeps_its_weights(write):
    nodes = "y = com.microsoft.FusedMatMul <transBatchA = 1> (x, w)"
    case = peer_case(nodes, {"x": normal(4, 2, 64)}, domains=MICROSOFT, w=normal(2, 64, 32))
    release("test", write(case), *NPU, "--weights", "int4", "--max-error", 1e-5)
