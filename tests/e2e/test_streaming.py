"""Inputs that are fixed, and state that is carried from sample to sample."""

import numpy as np
import onnx
import pytest
from onnx.numpy_helper import from_array, to_array

import tensortap as tap
from tests.cases.kit import Case, f32, i64, normal, run_peer
from tests.e2e.program import release, tensortap
from zoo.catalogue import case as zoo_case
from zoo.inputs import SENTENCES, speech

FILTER = """(float[1,4] x, float[1,4] state, int64 rate) => (float[1,4] y, float[1,4] next) {
    is_high = Equal(rate, high)
    y = If(is_high) <then_branch = a () => (float[1,4] sum) { sum = Add(x, state) },
                     else_branch = b () => (float[1,4] rest) { rest = Sub(x, state) }>
    next = Mul(y, half)
}"""


def stream():
    return Case(FILTER, high=i64(16000), half=f32(0.5))


@pytest.fixture
def model(write):
    return write(stream()) / "model.onnx"


def save_chunks(folder, chunks):
    folder.mkdir()
    for number, chunk in enumerate(chunks):
        np.save(folder / f"chunk_{number}.npy", chunk)
    return folder


def results(folder, name, count):
    return [np.load(folder / f"sample_{number}" / f"{name}.npy") for number in range(count)]


@pytest.mark.parametrize("is_compiled", [False, True])
def test_state_is_carried_past_a_fixed_branch(is_compiled, model, tmp_path):
    flags = ["--fix", "rate=16000"]
    if is_compiled:
        tensortap("compile", model, *flags, "--no-fallback", "-o", tmp_path / "compiled.onnx")
        model, flags = tmp_path / "compiled.onnx", []
    chunks = normal(12, 1, 4)
    inputs = f"x={save_chunks(tmp_path / 'in', chunks)}"
    tensortap("run", model, "-i", inputs, *flags, "--carry", "next=state", "-o", tmp_path / "out")
    y = 0
    for chunk, got in zip(chunks, results(tmp_path / "out", "y", 12), strict=True):
        y = chunk + y / 2
        np.testing.assert_allclose(got, y, atol=1e-2 if is_compiled else 1e-6)


def test_a_fixed_input_takes_no_other_value(model):
    session = tap.Session(model, fix={"rate": 8000})
    inputs = {"x": f32([[3] * 4]), "state": f32([[1] * 4])}
    assert [port.name for port in session.get_inputs()] == list(inputs)
    assert session.run(["y"], inputs)[0].tolist() == [[2] * 4]
    assert session.run(["y"], inputs | {"rate": i64(8000)})[0].tolist() == [[2] * 4]
    with pytest.raises(tap.Error, match="'rate'"):
        session.run(None, inputs | {"rate": i64(16000)})


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--fix", "rate=0.5"], ["--fix rate=0.5", "int64"]),
        (["--fix", "rate=high"], ["neither numbers nor a file"]),
        (["--fix", "x=1,2"], ["1x4", "2 numbers"]),
        (["--fix", "speed=1"], ["'speed'"]),
        (["--carry", "last=state"], ["no output 'last'"]),
    ],
)
def test_bad_flags(flags, words, model):
    tensortap.refuses("run", model, *flags, saying=words)


def round_weights(graph):
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in [*graph.initializer, *(attribute.t for attribute in attributes)]:
        if tensor.data_type == onnx.TensorProto.FLOAT:
            tensor.CopyFrom(from_array(f32(to_array(tensor).astype("f2")), tensor.name))
    for attribute in attributes:
        if attribute.HasField("g"):
            round_weights(attribute.g)


def chances_by_peer(model, chunks):
    state, chances = np.zeros((2, 1, 128), "f4"), []
    for chunk in chunks:
        chance, state = run_peer(model, {"input": chunk, "state": state, "sr": i64(16000)})
        chances.append(chance)
    return np.array(chances)


@pytest.mark.slow
def test_silero_over_an_utterance(tmp_path):
    model, compiled = zoo_case("silero-vad") / "model.onnx", tmp_path / "compiled.onnx"
    audio = np.pad(speech(SENTENCES[0]), (2048, 8192))
    chunks = [audio[None, start : start + 576] for start in range(0, len(audio) - 576, 512)]
    shapes = ["--shape", "input=1x576,state=2x1x128"]
    release("compile", model, "--fix", "sr=16000", *shapes, "--no-fallback", "-o", compiled)
    inputs = f"input={save_chunks(tmp_path / 'in', chunks)}"
    release("run", compiled, "-i", inputs, "--carry", "stateN=state", "-o", tmp_path / "out")
    got, original = np.array(results(tmp_path / "out", "output", len(chunks))), onnx.load(model)
    wanted = chances_by_peer(original, chunks)
    assert wanted.min() < 0.1 and wanted.max() > 0.9
    np.testing.assert_array_equal(got > 0.5, wanted > 0.5)
    # Holding the weights in FP16 moves the peer's own result by 0.024 where speech starts.
    round_weights(original.graph)
    np.testing.assert_allclose(got, chances_by_peer(original, chunks), atol=1e-2)
