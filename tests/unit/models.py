"""Writes the models that the C unit tests load. Usage: python -m tests.unit.models FOLDER"""

import sys
from pathlib import Path

import numpy as np

from examples.make_small_cnn import build as small_cnn
from tests.cases.kit import MICROSOFT, Case, f32, i64, normal

MODELS = {
    "cnn": small_cnn(),
    "range": Case(
        """(float limit, float[N] data) => (float[M] counted, float[N] doubled) {
            counted = Range(zero, limit, one)
            doubled = Add(data, data)
        }""",
        zero=f32(0),
        one=f32(1),
    ).model,
    "dense": Case(
        "(float[N,8] x) => (float[N,8] y) { p = MatMul(x, w) y = Relu(p) }", w=normal(8, 8)
    ).model,
    # Large enough for a session to split its work between threads.
    "wide": Case(
        "(float[N,256] x) => (float[N,256] y) { p = MatMul(x, w) y = Softmax(p) }",
        w=normal(256, 256),
    ).model,
    "negate": Case("(float x) => (float y) { y = Neg(x) }").model,
    "cache": Case("""(float[P] past, float[1] new) => (float[T] present) {
        present = Concat <axis = 0> (new, past)
    }""").model,
    "decoder": Case(
        """(float[1,1,8] q, float[1,1,4] k, float[1,1,4] v, float[1,1,12,4] past_keys,
            float[1,1,12,4] past_values, int32[1] last)
            => (float[1,1,8] y, float[1,1,12,4] keys, float[1,1,12,4] values) {
            y, keys, values = com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 1>
                (q, k, v, past_keys, past_values, last, room)
        }""",
        domains=MICROSOFT,
        room=np.int32(12),
    ).model,
    "scatter": Case(
        """(float[3] old, int64[1,1] place, float[1] new) => (float[3] updated, float[3] change) {
            updated = ScatterND(old, place, new)
            change = Sub(updated, old)
        }"""
    ).model,
    "gather": Case(
        "(int64[1] index) => (float[1] y) { y = Gather(table, index) }", table=f32([10, 20, 30])
    ).model,
    # Every kind of step: tuned, reference, host, a stage cut, NonZero, and a Loop with a body.
    "staged": Case(
        """(float[N,8] x) => (float[] y, int64[2,K] found) {
            product = MatMul(x, w)
            soft = Softmax(product)
            large = Greater(soft, eighth)
            found = NonZero(large)
            shape = Shape(x)
            trips = Gather(shape, zero)
            y = Loop(trips, "", soft) <body = step (int64 i, bool go, float[] sum)
                => (bool again, float[] next) {
                again = Identity(go)
                total = ReduceSum(sum)
                next = Add(product, total)
            }>
        }""",
        w=normal(8, 8),
        eighth=f32(0.125),
        zero=i64(0),
    ).model,
}

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name, model in MODELS.items():
        (folder / f"{name}.onnx").write_bytes(model.SerializeToString())
