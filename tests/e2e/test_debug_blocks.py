"""The debugger on products whose activations the CPU rounds to 8 bits, as decoders have."""

import numpy as np
import pytest

from tests.cases.kit import MICROSOFT, Case, f32, normal
from tests.e2e.program import FP16, release
from tests.e2e.test_verdicts import culprits, judge
from tests.faults.campaign import FAULTY_WORKER
from zoo.catalogue import case as zoo_case

WIDTH = 80  # the last block of a row is short


def stack(count, block=32, loud=1):
    """`loud` multiplies one input in each 16, which the first layer's weights ignore."""
    sizes = f"K = {WIDTH}, N = {WIDTH}, bits = 8, block_size = {block}, accuracy_level = 4"
    layer = "x{1} = com.microsoft.MatMulNBits <{2}> (x{0}, w{0}, scales)"
    nodes = " ".join(layer.format(i, i + 1, sizes) for i in range(count))
    shape = (count, WIDTH, -(-WIDTH // block), block)
    codes = np.random.default_rng(0).integers(1, 256, shape, "u1")
    codes[0, ..., ::16] = 128
    weights = {f"w{i}": each for i, each in enumerate(codes)}
    scales = np.full(shape[1:3], 1 / 660, "f4")
    text = f"(float[6,{WIDTH}] x0) => (x{count}) {{{nodes}}}"
    x = normal(6, WIDTH) * f32(np.where(np.arange(WIDTH) % 16, 1, loud))
    return Case(text, domains=MICROSOFT, scales=scales, **weights).ask_peer(x0=x)


def faulty(line):
    return {"TENSORTAP_WORKER": str(FAULTY_WORKER), "TENSORTAP_FAULTS": line}


@pytest.mark.parametrize(
    ("block", "flags", "rounds"),
    [(32, (), True), (64, FP16, True), (16, (), False), (32, ("--no-fusion",), False)],
    ids=str,
)
def test_the_replay_rounds_just_where_the_target_does(block, flags, rounds, write):
    report = judge(write(stack(8, block)), *flags, healthy=True)
    assert (report["error"] > 5e-3) == (report["rounded_error"] > 5e-3) == rounds
    assert max(layer["own"] for layer in report["layers"]) < (1e-3 if flags == FP16 else 1e-5)


def test_a_sound_dump_is_healthy(write):
    case = write(stack(8))
    release("run", case, "--dump-intermediate-outputs")
    assert release.json("compare", case, "tensortap_dump")["verdict"] == "healthy"


def test_only_the_faulty_layer_is_named(write):
    report = judge(write(stack(8)), *FP16, env=faulty("wrong-op 0.8 x4"), healthy=False)
    assert culprits(report) == ["MatMulNBits_x4"] and report["fix"]["verified"]


def test_outliers_that_round_the_rest_away_are_named(write):
    report = judge(write(stack(3, loud=300)), healthy=False)
    (culprit,) = report["culprits"]
    assert (culprit["node"], culprit["kind"]) == ("MatMulNBits_x1", "precision")
    assert "activations to 8 bits" in culprit["evidence"] and report["fix"]["verified"]


@pytest.mark.slow
def test_smollm():
    model, layer = zoo_case("smollm2-135m-q4"), "/model/layers.12/mlp"
    sound = judge(model, *FP16, program=release, healthy=True)["decoder"]
    assert (sound["token_count"], sound["first_layer"]) == (64, None)
    env = faulty(f"wrong-op 0.8 {layer}/Mul/output_0")
    report = judge(model, *FP16, program=release, env=env, healthy=False)
    # The gate's product and what follows it are one fused layer.
    assert (
        culprits(report) == [report["decoder"]["first_layer"]] == [f"{layer}/gate_proj/MatMul_Q4"]
    )
    assert report["decoder"]["same_top_count"] < sound["same_top_count"]
    assert report["fix"]["verified"]
