"""tensortap.Session, as a user of ONNX Runtime would call it."""

import gc
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest

import tensortap
from tests.cases.kit import Case, f32, normal, ramp
from tests.e2e.program import CNN
from tests.unit.models import MODELS

IMAGE = normal(1, 3, 16, 16)
X = ramp(2, 3)


def session_of(text, **options):
    return tensortap.Session(Case(text).model.SerializeToString(), **options)


@pytest.fixture
def negate():
    return session_of("(float[N,3] x) => (float[N,3] y) { y = Neg(x) }")


@pytest.mark.parametrize(("backend", "bound"), [("cpu", 1e-5), ("reference", 1e-5), ("qnn", 1e-2)])
def test_it_agrees_with_onnx_runtime(backend, bound):
    ours, theirs = tensortap.Session(CNN, backend=backend), onnxruntime.InferenceSession(CNN)
    feed = {"image": IMAGE}
    np.testing.assert_allclose(ours.run(None, feed), theirs.run(None, feed), rtol=bound)
    assert backend in {node.backend for node in ours.placements()}


def test_ports_are_described_as_onnx_runtime_does():
    text = "(float[N,3] x, double[?] b, int64 k) => (float[N,3] y) { y = Neg(x) }"
    model = Case(text, k=np.int64(1)).model.SerializeToString()
    ours, theirs = tensortap.Session(model), onnxruntime.InferenceSession(model)
    for call in ("get_inputs", "get_outputs", "get_overridable_initializers"):
        ports = [[(p.name, p.type, p.shape) for p in getattr(s, call)()] for s in (ours, theirs)]
        assert ports[0] == ports[1]


def test_outputs_come_by_name_and_outlive_the_session():
    session = session_of("(float[N,3] x) => (y, z) { y = Neg(x) z = Add(x, x) }")
    z, y = session.run(["z", "y"], {"x": X})
    session.run(None, {"x": X + 1})
    del session
    gc.collect()
    np.testing.assert_array_equal([z, y], [2 * X, -X])


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize(
    "x",
    [
        np.asfortranarray(X),
        ramp(4, 6)[::2, ::2],
        X[::-1],
        X.astype(">f4"),
        np.broadcast_to(X[0], (5, 3)),
        np.frombuffer(b"." + X.tobytes(), "f4", offset=1).reshape(2, 3),
        np.zeros((0, 3), "f4"),
        [[1, 2, 3]],
    ],
    ids=["fortran", "strided", "reversed", "swapped", "repeated", "unaligned", "empty", "list"],
)
def test_arrays_as_they_come(x, negate):
    np.testing.assert_array_equal(negate.run(None, {"x": x})[0], -f32(x), strict=True)


def test_dlpack(negate):
    np.testing.assert_array_equal(negate.run(None, {"x": OnlyDLPack(X)})[0], -X)


def test_python_copies_neither_an_input_nor_a_given_output(negate):
    x, y = normal(100_000, 3), np.empty((100_000, 3), "f4")
    tracemalloc.start()
    (result,) = negate.run(None, {"x": x}, out={"y": y})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result is y and peak < x.nbytes / 10
    negate.run(None, {"x": X})
    np.testing.assert_array_equal(y, -x)


def test_another_type_is_converted_with_a_warning(negate):
    with pytest.warns(tensortap.ConversionWarning, match="float64 to float32"):
        np.testing.assert_array_equal(negate.run(None, {"x": X.astype(float)})[0], -X)


def test_taps():
    text = "(float[N,3] x) => (y) { first = Neg(x) second = Abs(first) y = Sqrt(second) }"
    every = session_of(text, taps=True, no_fusion=True)
    some = session_of(text, taps=["s*"], no_fusion=True)
    for session in (every, some):
        session.run(None, {"x": X})
    assert list(every.taps) == ["x", "first", "second", "y"] and list(some.taps) == ["second"]
    np.testing.assert_array_equal(every.taps["first"], -X)


def test_the_npus_taps_are_in_the_models_layout_and_type():
    host, npu = (tensortap.Session(CNN, backend=b, taps="block") for b in ("reference", "qnn"))
    for session in (host, npu):
        session.run(None, {"image": IMAGE})
    np.testing.assert_allclose(npu.taps["block"], host.taps["block"], atol=2e-2, strict=True)


def test_other_threads_go_on_during_a_run():
    """The loop ends only when Python, on another thread, changes the input that it is reading."""
    session = session_of("""(float[1] flag) => (trips) {
        start = Constant <value = int64 {0}> ()
        yes = Constant <value = bool {1}> ()
        trips = Loop("", yes, start) <body = step (int64 i, bool go, int64 a) => (again, b) {
            b = Identity(i)
            again = Cast <to = 9> (flag)
        }>
    }""")
    flag = f32([1])
    timer = threading.Timer(0.05, flag.fill, [0])
    timer.start()
    assert session.run(None, {"flag": flag})[0] >= 0  # with the GIL held it would hit the limit
    timer.join()
    assert flag[0] == 0


def test_threads_may_share_a_session():
    session = tensortap.Session(MODELS["wide"].SerializeToString())
    feeds = [{"x": normal(1 + n % 5, 256, seed=n)} for n in range(40)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda feed: session.run(None, feed), feeds))
    for feed, result in zip(feeds, results, strict=True):
        np.testing.assert_array_equal(result, session.run(None, feed))


@pytest.mark.parametrize(
    ("call", "kind", "words"),
    [
        (lambda s: s.run(None, {"w": X}), ValueError, "'w'.*'x'"),
        (lambda s: s.run(None, {}), ValueError, "'x'"),
        (lambda s: s.run(["q"], {"x": X}), ValueError, "'q'.*'y'"),
        (lambda s: s.run(None, {"x": X.T}), ValueError, "3x2"),
        (lambda s: s.run(None, {"x": np.array([["a"]])}), ValueError, "give floats"),
        (lambda s: s.run(None, {"x": X}, out={"y": np.empty(2, "f4")}), ValueError, "'y'"),
        (lambda _: tensortap.Session("missing.onnx"), OSError, "missing.onnx"),
        (lambda _: tensortap.Session(b"junk"), ValueError, "ONNX"),
        (lambda _: tensortap.Session(CNN, precision="fp8"), ValueError, "fp32 or fp16"),
        (lambda _: tensortap.Session(CNN, backend="qnn", qnn_path="."), RuntimeError, "libQnn"),
        (lambda _: session_of("(x) => (y) { y = Twirl(x) }"), NotImplementedError, "Twirl"),
    ],
)
def test_failures_are_exceptions(call, kind, words, negate):
    with pytest.raises(kind, match=words) as caught:
        call(negate)
    assert isinstance(caught.value, tensortap.Error)
    np.testing.assert_array_equal(negate.run(None, {"x": X})[0], -X)


def test_an_unknown_keyword_gets_the_nearest():
    with pytest.raises(TypeError, match="'threads'"):
        tensortap.Session(CNN, thraeds=2)
