"""Each workaround for arithmetic: the fault is real, and by default it is avoided."""

import numpy as np
import pytest

from tests.cases.kit import f32, i64, normal, peer_case
from tests.e2e.program import release

NPU, CPU = ["--no-fallback"], []


def running_sum(length):
    return peer_case("y = CumSum(x, axis)", {"x": abs(normal(1, length))}, axis=i64(1))


# Each case, and where it runs by default.
FAULTS = {
    "softplus": (peer_case("y = Softplus(x)", {"x": f32([0, 1, -100, -1000])}), NPU),
    "log_softmax": (peer_case("y = LogSoftmax(x)", {"x": f32([[3], [1]])}), NPU),
    "rms_norm": (
        peer_case("y = RMSNormalization(x, g)", {"x": normal(9, 5, 8)}, opset=23, g=normal(8)),
        NPU,
    ),
    "log": (peer_case("y = Log(x)", {"x": f32([0, 1, 5])}), NPU),
    "power": (peer_case("y = Pow(x, n)", {"x": f32([-0.0, 0, 2]), "n": f32([2, 0, 2])}), NPU),
    "square": (peer_case("y = Pow(x, two)", {"x": f32([-1e-9, 2])}, two=f32(2)), NPU),
    "compared_with_infinity": (
        peer_case("y = Equal(x, hidden)", {"x": f32([-np.inf, 1, np.inf])}, hidden=f32(-np.inf)),
        NPU,
    ),
    "chosen_infinity": (
        peer_case(
            "y = Where(c, hidden, x)", {"c": i64([1, 0]) > 0, "x": f32([1, 2])}, hidden=f32(-np.inf)
        ),
        NPU,
    ),
    "quotient": (peer_case("y = Div(x, d)", {"x": i64([-7, -5, 9])}, d=i64(4)), NPU),
    "wide_product": (peer_case("y = Mul(x, x)", {"x": i64([70000, 3])}), CPU),
    "integer_sum": (peer_case("y = ReduceSum(x)", {"x": i64([2**24 + 1, 2, -(2**24)])}), CPU),
    "cum_sum": (running_sum(2000), NPU),
    "long_cum_sum": (running_sum(3000), CPU),
}


@pytest.mark.parametrize("name", FAULTS)
def test_workaround(name, write):
    case, placement = FAULTS[name]
    words = ["test", write(case), "--backend", "qnn", "--max-error", 5e-3]
    release(*words, *placement)
    release(*words, "--no-workarounds", "--no-fallback", status=1)
