"""Calls that are padded up to a bucket, online and in compiled files."""

import sys

import numpy as np
import pytest

import tensortap as tap
from tests.cases.kit import Case, f32, normal, run_peer
from tests.e2e.program import ONLY_NPU, ROOT, execute, tensortap
from tests.package.counters import plans_built
from zoo.catalogue import case as zoo_case

BUCKETS = ("--buckets", "length=4,9")
ATTENTION = """(float[1,length,8] x, float[1,length] mask) => (float[1,length,8] y, scores) {
    keys = Transpose <perm = [0, 2, 1]> (x)
    scores = MatMul(x, keys)
    hidden = Sub(mask, one)
    bias = Mul(hidden, large)
    masked = Add(scores, bias)
    shares = Softmax(masked)
    y = MatMul(shares, x)
}"""


def attention(*lengths):
    case = Case(ATTENTION, one=f32(1), large=f32(1e4))
    for length in lengths:
        case.ask_peer(x=normal(1, length, 8) / 2, mask=np.ones((1, length), "f4"))
    return case


@pytest.mark.parametrize("target", [(), ONLY_NPU], ids=str)
def test_every_length_shares_a_plan_of_its_bucket(target, write):
    folder = write(attention(3, 1, 9, 4, 5, 8, 2))
    tensortap("test", folder, *BUCKETS, *target, "--max-error", 5e-3 if target else 1e-5)
    assert tensortap.json("run", folder, *BUCKETS, *target)["plans_built"] == 2


def test_a_compiled_file_keeps_its_buckets(write):
    folder = write(attention(3, 9, 1, 6))
    tensortap("compile", folder, *BUCKETS, "-o", folder / "compiled")
    (folder / "compiled").replace(folder / "model.onnx")
    tensortap("test", folder, "--max-error", 5e-3)
    words = ["run", folder / "model.onnx", "--shape", "1x10x8_1x10"]
    tensortap.refuses(*words, saying=["'length'", "10", "9"])


@pytest.mark.parametrize("command", [["run"], ["compile", "-o", "compiled.onnx"]], ids=str)
def test_padding_that_changes_a_result_is_refused(command, write):
    words = [*command, write(attention(3)), *BUCKETS, "--pad", "mask=1"]
    tensortap.refuses(*words, saying=["'length' from 3 to 4", "output 'y'", "--pad"])


def test_an_output_with_a_stride_is_refused(write):
    text = "(float[1,1,length] x) => (y) { y = MaxPool <kernel_shape = [1], strides = [2]> (x) }"
    folder = write(Case(text).ask_peer(x=normal(1, 1, 5)))
    tensortap.refuses("run", folder, *BUCKETS, saying=["output 'y'", "--buckets"])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--buckets", "lenght=4"], ["'lenght'", "length"]),
        (["--buckets", "length=4,x"], ["--buckets", "length=4,x"]),
        (["--buckets", "length=0"], ["from 1"]),
        ([*BUCKETS, "--pad", "masks=1"], ["'masks'"]),
        (["--pad", "mask=1"], ["--buckets"]),
    ],
)
def test_bad_flags(flags, words, write):
    tensortap.refuses("run", write(attention(3)), *flags, saying=words)


def test_from_python():
    model = attention().model
    session = tap.Session(model.SerializeToString(), buckets={"length": [8]}, pad={"mask": 0})
    for length in (5, 8, 1):
        inputs = {"x": normal(1, length, 8), "mask": np.ones((1, length), "f4")}
        for got, want in zip(session.run(None, inputs), run_peer(model, inputs), strict=True):
            np.testing.assert_allclose(got, want, atol=1e-5)


def test_npu_plans_stay_within_their_limit(write):
    case = Case("(float[n,1024] x) => (y) { y = MatMul(x, w) }", w=normal(1024, 4096) / 32)
    script = """if True:
        import sys, numpy, tensortap
        model, limit, lengths = sys.argv[1], *map(int, sys.argv[2:])
        session = tensortap.Session(model, no_fallback=True, max_plan_bytes=limit << 20)
        for rows in range(1, lengths + 1):
            session.run(None, {"x": numpy.ones((rows, 1024), "f4")})
            print(open("/proc/self/statm").read().split()[1])
    """

    def most_megabytes(limit, lengths):
        words = [sys.executable, "-c", script, write(case) / "model.onnx", str(limit), str(lengths)]
        return max(map(int, execute(*words, cwd=ROOT / "build/python").stdout.split())) // 256

    # A plan takes 28 MB. Under any limit a session holds one, beside the library's own pools.
    assert most_megabytes(64, 9) - most_megabytes(1, 4) <= 64 - 28


@pytest.mark.slow
@pytest.mark.parametrize("is_compiled", [False, True])
def test_minilm_at_any_length(is_compiled, tmp_path):
    original = model = zoo_case("minilm") / "model.onnx"
    options = {"buckets": {"batch_size": [1], "sequence_length": [16, 128]}, "backend": "qnn"}
    if is_compiled:
        model = tmp_path / "compiled.onnx"
        with pytest.warns(tap.UncheckedWarning):
            tap.compile(original, model, pad={"attention_mask": 0}, **options)
    session, exact = tap.Session(model, **{} if is_compiled else options), tap.Session(original)
    random = np.random.default_rng(0)

    def tokens(length):
        ids = random.integers(1000, 20_000, (1, length))
        return {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}

    for length in [*range(1, 18), *range(20, 128, 14 if is_compiled else 3), 127, 128]:
        inputs = tokens(length)
        (got,), (want,) = session.run(None, inputs), exact.run(None, inputs)
        assert got.shape == want.shape
        assert abs(got - want).max() <= 2e-2 * abs(want).max(), length
    assert plans_built(session) == 2
    with pytest.raises(tap.Error, match=r"'sequence_length'.*129.*128"):
        session.run(None, tokens(129))
