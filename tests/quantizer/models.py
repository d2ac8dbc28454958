"""Small float models with their samples, and ways to measure what is made of them."""

import numpy as np
import onnx

from tests.cases.kit import Case, f32, i64, normal, ramp, run_peer
from tests.e2e.program import release


def with_samples(case, make, count=16, first=0):
    for seed in range(first, first + count):
        case.ask_peer(**make(seed))
    return case


def image(seed):
    """Its channels are correlated and not centred, as a photo's are."""
    return {"x": normal(1, 3, 12, 12, seed=seed) / 3 + normal(1, 1, 12, 12, seed=seed) + 1}


def cnn(count=16, first=0):
    text = """(float[1,3,12,12] x) => (float[1,10] y) {
        a = Conv <pads = [1,1,1,1]> (x, w1, b1)
        lifted = Add(a, three)
        gate = Clip(lifted, zero, six)
        gated = Mul(a, gate)
        b = Div(gated, six)
        c = Conv <group = 16, strides = [2,2], pads = [2,2,2,2]> (b, w2)
        d = Relu(c)
        e = Conv(d, w3)
        f = Add(d, e)
        g = MaxPool <kernel_shape = [2,2], strides = [2,2]> (f)
        h = Flatten(g)
        y = Gemm <alpha = 0.5> (h, w4, b4)
    }"""
    shapes = {"w1": (16, 3, 3, 3), "w2": (16, 1, 5, 5), "w3": (16, 16, 1, 1), "w4": (144, 10)}
    weights = {name: normal(*shape) / 4 for name, shape in shapes.items()}
    numbers = {"zero": f32(0), "three": f32(3), "six": f32(6), "b1": normal(16), "b4": normal(10)}
    return with_samples(Case(text, **weights, **numbers), image, count, first)


def encoder(first=0):
    """Of any length, with a mask of the lowest float and a guard against NaN."""
    text = """(int64[1,n] ids, int64[1,n] mask) => (float[1,n,16] y) {
        x = Gather(table, ids)
        product = MatMul(x, w)
        q = Add(b, product)
        keys = Transpose <perm = [0,2,1]> (x)
        raw = MatMul(q, keys)
        scores = Div(raw, four)
        shown = Cast <to = 1> (mask)
        hidden = Sub(one, shown)
        bias = Mul(hidden, lowest)
        masked = Add(scores, bias)
        shares = Softmax(masked)
        lost = IsNaN(shares)
        safe = Where(lost, zero, shares)
        mixed = MatMul(safe, x)
        active = Gelu(mixed)
        sum = Add(active, x)
        y = LayerNormalization(sum, gain, b)
    }"""
    numbers = {"zero": f32(0), "one": f32(1), "four": f32(4), "lowest": f32(np.finfo("f4").min)}
    weights = {"table": normal(40, 16), "w": normal(16, 16) / 4, "b": normal(16) / 4}

    def tokens(seed):
        ids = np.random.default_rng(seed).integers(0, 40, (1, 6 + seed % 3))
        return {"ids": ids, "mask": i64(ramp(*ids.shape) < 4 + seed % 4)}

    case = Case(text, 20, gain=1 + normal(16) / 4, **numbers, **weights)
    return with_samples(case, tokens, first=first)


def detector():
    text = """(float[1,3,12,12] x) => (y) {
        shifts = Conv(x, w1)
        boxes = Add(shifts, anchors)
        logits = Conv(x, w2)
        scores = Sigmoid(logits)
        joined = Concat <axis = 1> (boxes, scores)
        y = Reshape(joined, rows)
    }"""
    weights = {"w1": normal(4, 3, 1, 1), "w2": normal(2, 3, 1, 1) / 2, "anchors": ramp(4, 12, 12)}
    return with_samples(Case(text, rows=i64([1, 6, -1]), **weights), image)


def snr_db(got, want):
    return 10 * np.log10((want.astype("f8") ** 2).sum() / ((got - want).astype("f8") ** 2).sum())


def peer_snr_db(file, case, feeds):
    """The mean over the feeds, with both models in ONNX Runtime."""
    model = onnx.load(file)
    pairs = [(run_peer(model, feed)[0], run_peer(case.model, feed)[0]) for feed in feeds]
    return np.mean([snr_db(*pair) for pair in pairs])


def snr_on(file, folder, *target):
    return release.json("eval", file, "--against", folder, "-i", folder, *target)["outputs"][0]
