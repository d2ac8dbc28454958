"""The NPU checks itself against the CPU."""

import warnings

import numpy as np
import pytest

import tensortap
from tests.cases.kit import Case, f32, normal
from tests.cases.qdq import Weight, qdq_case
from tests.e2e.program import NPU, release

SMALL = normal(8, 32)
LARGE = SMALL * 300
# Its square overflows on large inputs, and the result is then finite but wrong.
NORM = """
    a = MatMul(x, w) square = Mul(a, a) flipped = Transpose(square) power = ReduceMean <axes = [0]>
    (flipped) root = Sqrt(power) size = Transpose(root) unit = Div(a, size) y = MatMul(unit, w)"""


def model_of(nodes, outputs="y", **constants):
    return Case(f"(float[8,32] x) => ({outputs}) {{{nodes}}}", w=normal(32, 32) / 6, **constants)


def bytes_of(nodes=NORM, outputs="y", **constants):
    return model_of(nodes, outputs, **constants).model.SerializeToString()


def on_npu(model=None, **options):
    return tensortap.Session(model or bytes_of(), backend="qnn", **options)


def error_of(session, x, model=None):
    (right,) = tensortap.Session(model or bytes_of(), backend="reference").run(None, {"x": x})
    (given,) = session.run(None, {"x": x})
    return np.nan_to_num(abs(given - right).max() / abs(right).max(), nan=np.inf)


def ops_on(session, backend):
    return [node.op for node in session.placements() if node.backend == backend]


def test_a_wrong_run_is_mended_before_it_returns_and_the_products_stay():
    session = on_npu()
    assert error_of(session, LARGE) < 5e-3
    assert ops_on(session, "qnn").count("MatMul") == 2
    mended = session.self_check().mended
    assert "'square' reaches" in mended["Mul_square"]
    assert {node.name: node.reason for node in session.placements()}.items() >= mended.items()


@pytest.mark.parametrize("flag", ["no_check", "no_workarounds"])
def test_it_can_be_turned_off(flag):
    session = on_npu(**{flag: True})
    assert error_of(session, LARGE) > 0.1
    assert session.self_check() is None


def test_like_inputs_are_checked_once():
    session = on_npu()
    for scale in (1, 0.95, 1.05, 1):
        session.run(None, {"x": SMALL * scale})
    check = session.self_check()
    assert (check.checks, check.builds, check.mended) == (1, 0, {})


@pytest.mark.parametrize("first", [np.zeros_like(SMALL), SMALL], ids=["zeros", "small"])
def test_a_warm_up_does_not_use_up_the_check(first):
    session = on_npu()
    session.run(None, {"x": first})
    assert error_of(session, LARGE) < 5e-3


def test_far_smaller_inputs_are_checked_too():
    session = on_npu()
    assert error_of(session, SMALL) < 5e-3
    assert error_of(session, SMALL * 1e-4) < 5e-3


def test_an_output_that_is_not_finite_is_checked_although_its_inputs_were():
    model = bytes_of("s = ReduceSum(x, axes) y = Exp(s)", axes=[1])
    balanced = f32(np.tile([0.5, -0.5], (8, 16)))
    session = on_npu(model)
    assert error_of(session, balanced, model) < 5e-3
    assert error_of(session, abs(balanced), model) < 5e-3
    assert session.self_check().checks == 2


def test_an_infinity_that_is_right_is_checked_once():
    session = on_npu(bytes_of("a = Relu(x) y = Log(a)"))
    for _ in range(3):
        session.run(None, {"x": SMALL})
    assert (session.self_check().checks, session.self_check().mended) == (1, {})


def test_a_nan_runs_on_the_cpu_and_moves_nothing_for_good():
    session = on_npu()
    holed = SMALL.copy()
    holed[3, 5] = np.nan
    (y,) = session.run(None, {"x": holed})
    assert np.isnan(y).any(axis=1).tolist() == [row == 3 for row in range(8)]
    assert not ops_on(session, "qnn")
    assert error_of(session, SMALL) < 5e-3
    assert not ops_on(session, "cpu")


def test_without_fallback_a_needed_move_is_an_error_every_time():
    session = on_npu(no_fallback=True)
    for _ in range(2):
        with pytest.raises(tensortap.BackendError, match=r"Mul_square.*self-check.*fallback"):
            session.run(None, {"x": LARGE})
    assert error_of(session, SMALL) < 5e-3


def test_unchecked_an_input_that_does_not_fit_is_refused():
    with pytest.raises(tensortap.InvalidError, match=r"'x'.*does not fit in float16"):
        on_npu(no_check=True).run(None, {"x": SMALL * 1e5})


def test_a_choice_that_rounding_tips_moves_nothing():
    nearly_equal = np.ones((32, 64), np.float32) / 6 + normal(32, 64) * 1e-5
    model = bytes_of(
        "a = MatMul(x, v) i = ArgMax <axis = 1, keepdims = 0> (a) y = Gather(table, i)",
        v=nearly_equal,
        table=normal(64, 4),
    )
    session = on_npu(model)
    assert error_of(session, SMALL, model) > 0.1
    assert session.self_check().mended == {}


def test_a_batch_of_one_sample_repeated_moves_nothing():
    """Some sums are near zero by chance, and their repeats are no part with a scale of its own."""
    case = Case("(float[4,256] x) => (y) { y = MatMul(x, w) }", w=normal(256, 4096) / 16)
    session = on_npu(case.model.SerializeToString(), no_fallback=True)
    session.run(None, {"x": np.ones((4, 256), "f4")})
    assert ops_on(session, "qnn") == ["MatMul"]


def test_random_numbers_are_no_fault():
    session = on_npu(bytes_of("noise = RandomNormalLike(x) a = Add(x, noise) y = MatMul(a, w)"))
    first, second = (session.run(None, {"x": SMALL})[0] for _ in range(2))
    assert not np.array_equal(first, second)
    assert session.self_check().mended == {}


@pytest.mark.parametrize("weights", ["int8", "int4"])
def test_weights_that_were_asked_for_are_no_fault(weights):
    session = on_npu(weights=weights)
    session.run(None, {"x": SMALL})
    assert session.self_check().mended == {}


def test_fixed_point_is_exempt():
    case = qdq_case(["y = MatMul(x, w)"], {"x": SMALL}, "uint8", w=Weight(normal(32, 32)))
    assert on_npu(case.model.SerializeToString()).self_check() is None


def test_taps_are_those_of_the_run_that_stands():
    session = on_npu(taps=True)
    (y,) = session.run(None, {"x": LARGE})
    np.testing.assert_allclose(session.taps["square"], session.taps["a"] ** 2, rtol=1e-3)
    np.testing.assert_array_equal(session.taps["y"], y)


def test_a_fault_inside_a_loop_is_mended():
    body = f"""body = (int64 i, bool go, float[8,32] x1) => (bool on, float[8,32] y1) {{
        on = Identity(go) {NORM.replace("(x,", "(x1,").replace("y =", "z =")} y1 = Mul(z, k) }}"""
    model = bytes_of(f'y = Loop <{body.replace("= (", "= b (", 1)}> (n, "", x)', n=2, k=f32(300))
    assert error_of(on_npu(model), LARGE, model) < 1e-2


def test_the_program_reports_a_mend_as_a_fallback(write):
    case = write(model_of(NORM).ask_peer(x=LARGE))
    assert "because the self-check found" in release("run", case, *NPU).stderr
    assert release.placements(case, *NPU)["Mul_square"] == "cpu"
    assert release.json("run", case, *NPU)["self_check"]["mended"][0]["node"] == "Mul_square"
    release.refuses("run", case, *NPU, "--no-fallback", saying=["Mul_square"], status=3)


def test_compiling_builds_in_what_every_sample_needs(write, tmp_path):
    case = write(model_of(NORM).ask_peer(x=SMALL).ask_peer(x=LARGE))
    file = tmp_path / "compiled.onnx"
    done = release("compile", case, "-i", case, "-o", file)
    assert "will run on the CPU instead" in done.stderr
    assert "Samples checked against the CPU: 2" in done.stdout
    session = tensortap.Session(file)
    assert error_of(session, LARGE) < 5e-3
    assert session.self_check() is None
    words = ("compile", case, "-i", case, "-o", file, "--no-fallback")
    release.refuses(*words, saying=["sample 1", "Mul_square"], status=3)


def test_a_compiled_file_keeps_the_mends_of_nodes_that_are_planned_late(write, tmp_path):
    nodes = "early = Relu(x) rows = Compress <axis = 0> (x, c)" + NORM.replace("(x,", "(rows,")
    case = Case(f"(float[8,32] x, bool[8] c) => (early, y) {{{nodes}}}", w=normal(32, 32) / 6)
    feed = {"x": LARGE, "c": np.arange(8) > 2}
    folder = write(case.ask_peer(**feed))
    tensortap.compile(folder, tmp_path / "compiled.onnx", inputs=folder)
    release("test", folder, *NPU, "--no-check", "--max-error", 0.1, status=1)
    (tmp_path / "compiled.onnx").replace(folder / "model.onnx")
    release("test", folder, "--max-error", 5e-3)


def test_compiling_says_if_it_had_no_samples(write, tmp_path):
    case = write(model_of(NORM))
    file = tmp_path / "compiled.onnx"
    assert "no samples to check it with" in release("compile", case, "-o", file).stderr
    assert release("compile", case, "-o", file, "--no-check").stderr == ""
    with pytest.warns(tensortap.UncheckedWarning):
        tensortap.compile(case, file)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        tensortap.compile(case, file, inputs={"x": SMALL})
    with pytest.raises(tensortap.InvalidError, match="does not fit"):
        tensortap.Session(file).run(None, {"x": SMALL * 1e5})


def test_debug_judges_what_run_gives_and_lists_the_mends(write):
    case = write(model_of(NORM).ask_peer(x=SMALL).ask_peer(x=LARGE))
    report = tensortap.debug(case, backend="qnn")
    assert (report.verdict, report["mends"][0]["node"]) == ("healthy", "Mul_square")
    assert "Mended     'Mul_square'" in repr(report)
    assert {layer["node"]: layer["backend"] for layer in report.layers}["MatMul_y"] == "qnn"
    unchecked = tensortap.debug(case, backend="qnn", no_check=True)
    assert (unchecked.verdict, unchecked["mends"]) == ("faulty", [])
    assert unchecked.culprits[0].node == "Mul_square"
