"""Each function on the NPU, at every FP16 value whose result FP16 holds."""

import numpy as np
import pytest

import tensortap
from tests.cases.kit import Case

POSITIVE = np.arange(0x7C00, dtype=np.uint16).view(np.float16).astype(np.float32)
EVERY_HALF = np.concatenate([-POSITIVE, POSITIVE]).reshape(62, 1024)
SMALLEST_NORMAL = 2.0**-14
FUNCTIONS = [
    *("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cos", "Cosh", "Sin", "Sinh", "Tanh"),
    *("Celu", "Elu", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu", "Mish", "Selu", "Sigmoid"),
    *("Ceil", "Erf", "Exp", "Floor", "Log", "Reciprocal", "Round", "Sign", "Sqrt"),
    *("Softplus", "Softsign"),
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_each_result_is_right_beside_its_own_size(function):
    model = Case(f"(float[62,1024] x) => (y) {{ y = {function}(x) }}", 21).model.SerializeToString()
    (right,) = tensortap.Session(model, backend="reference").run(None, {"x": EVERY_HALF})
    session = tensortap.Session(model, backend="qnn", no_check=True, no_fallback=True)
    (given,) = session.run(None, {"x": EVERY_HALF})
    fits = abs(right) < 65400
    # Away from 0, a zero of the function moves with the rounding of its argument or its slope.
    floors = {"Sin": np.minimum(abs(EVERY_HALF), 1), "Cos": 1, "HardSigmoid": 0.05}
    size = np.maximum(abs(right), floors.get(function, 0) + SMALLEST_NORMAL)
    assert (abs(given[fits] - right[fits]) / size[fits]).max() < 2e-2
