"""Each entry of src/backends/qnn/workarounds.c: the fault is real, and by default it is avoided."""

import numpy as np
import pytest

from tests.cases.kit import f32, i64, normal, peer_case
from tests.e2e.program import release

IMAGE = {"x": normal(1, 4, 7, 7) + 2}
WRONG, FAILS = 1, 3
FALL_BACK = {"wide_padding"}  # the rest stay on the NPU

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
    "ceil_mode_average": (
        peer_case(
            "y = AveragePool <kernel_shape = [2,2], strides = [2,2], ceil_mode = 1,"
            " count_include_pad = 1> (x)",
            IMAGE,
        ),
        WRONG,
    ),
    "same_upper_average": (
        peer_case('y = AveragePool <kernel_shape = [2,2], auto_pad = "SAME_UPPER"> (x)', IMAGE),
        WRONG,
    ),
    "zeros_after_cut": (
        peer_case(
            "left, right = Split(x, sizes) y = Concat <axis = 0> (zeros, right, zeros)",
            {"x": normal(22) + 5},
            "y, left",
            sizes=i64([18, 4]),
            zeros=f32([0, 0]),
        ),
        WRONG,
    ),
    "negative_element_index": (
        peer_case("y = GatherElements(x, i)", {"x": normal(3, 2), "i": i64([[-1, 0], [1, -2]])}),
        WRONG,
    ),
    "short_integer_rows": (
        peer_case("y = Gather(x, i)", {"x": i64([[1, 2], [3, 4], [5, 6]])}, i=np.arange(40) % 3),
        WRONG,
    ),
    "nearest_floor": (
        peer_case(
            'y = Resize <nearest_mode = "floor"> (x, "", "", size)', IMAGE, size=i64([1, 4, 16, 16])
        ),
        WRONG,
    ),
    "fused_gates": (
        peer_case(
            "y = GRU <hidden_size = 5> (x, w, r)",
            {"x": f32([[[1, 2]], [[3, 4]], [[5, 6]]])},
            w=np.full((1, 15, 2), 0.5, "f4"),
            r=np.full((1, 15, 5), 0.5, "f4"),
        ),
        WRONG,
    ),
    "window_after_cut": (
        peer_case(
            "image = Conv(x, mix) cut = Slice(image, starts, ends, axes) y = Conv(cut, w)",
            {"x": normal(1, 8, 7, 8) + 2},
            mix=abs(normal(8, 8, 1, 1)) / 8,
            w=normal(4, 8, 2, 2),
            starts=i64([0, 1]),
            ends=i64([-2, -2]),
            axes=i64([2, 3]),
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
    release(*words, *([] if name in FALL_BACK else ["--no-fallback"]))
    release(*words, "--no-workarounds", "--no-fallback", status=without)
