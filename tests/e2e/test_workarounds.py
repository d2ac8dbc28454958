"""Each entry of src/backends/qnn/workarounds.c: the fault is real, and by default it is avoided."""

import pytest

from tests.cases.kit import f32, i64, normal, peer_case
from tests.e2e.program import release

IMAGE = {"x": normal(1, 4, 7, 7) + 2}
WRONG, FAILS = 1, 3

FAULTS = {
    "wide_padding": (
        peer_case("y = Conv <pads = [3,0,0,3]> (x, w)", IMAGE, w=normal(4, 4, 3, 3)),
        WRONG,
    ),
    "uneven_pool": (
        peer_case(
            "y = MaxPool <kernel_shape = [3,2], strides = [2,2], pads = [0,1,1,1]> (x)",
            {"x": normal(2, 5, 8, 4)},
        ),
        WRONG,
    ),
    "padded_average": (
        peer_case(
            "y = AveragePool <kernel_shape = [5,5], pads = [2,2,2,2]> (x)",
            {"x": normal(1, 1, 5, 5) + 2},
        ),
        WRONG,
    ),
    "pad_after_cut": (
        peer_case(
            "left, right = Split(x, sizes) y = Pad(right, pads)",
            {"x": normal(22) + 5},
            "y, left",
            sizes=i64([18, 4]),
            pads=i64([1, 2]),
        ),
        WRONG,
    ),
    "exp": (peer_case("y = Exp(x)", {"x": f32([[0, 1, -19, -100, -1000, -60000]])}), WRONG),
    "negative_index": (
        peer_case("y = Gather(table, i)", {"i": i64([-1, 0])}, table=normal(3, 4)),
        FAILS,
    ),
}


@pytest.mark.parametrize("name", FAULTS)
def test_workaround(name, write):
    case, without = FAULTS[name]
    words = ["test", write(case), "--backend", "qnn", "--max-error", 5e-3]
    release(*words)
    release(*words, "--no-workarounds", "--no-fallback", status=without)
