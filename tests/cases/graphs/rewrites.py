"""Rewrites that must check their conditions."""

from tests.cases.graphs.registry import case
from tests.cases.kit import Case, i64


def _pad_then(pool, value, result):
    c = Case(
        f"""(float[1,1,2,2] x) => (float[1,1,2,2] y) {{
        padded = Pad(x, pads)
        y = {pool} <kernel_shape = [2,2], strides = [2,2]> (padded)
    }}""",
        pads=i64([0, 0, 1, 1, 0, 0, 1, 1]),
    )
    return c.call({"x": [value] * 4}, [result] * 4)


@case
def pad_then_average_pool():
    """Zeros from an explicit Pad count in the average that follows."""
    return _pad_then("AveragePool", 4, 1)


@case
def pad_then_max_pool():
    """Zeros from an explicit Pad beat negative data in the maximum that follows."""
    return _pad_then("MaxPool", -4, 0)
