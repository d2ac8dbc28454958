"""Compares outputs with the expected ones."""

import math
from collections.abc import Iterable

import numpy as np


def relative_error(outputs: Iterable[np.ndarray], expected: Iterable[np.ndarray]) -> float:
    """The worst output's max|got - expected| / max|expected|.

    It is infinite if an output is not finite, or has the wrong shape apart from axes of size 1.
    """
    worst = 0.0
    for got, want in zip(outputs, expected, strict=True):
        if got.squeeze().shape != want.squeeze().shape or not np.isfinite(got).all():
            return math.inf
        difference = np.abs(got.astype(np.float64).ravel() - want.ravel()).max(initial=0)
        scale = np.abs(want).max(initial=0) or 1
        worst = max(worst, float(difference / scale))
    return worst
