"""Small graphs with known answers, by theme. Importing a theme enters its cases in CASES."""

from tests.cases.graphs import (
    awkward_ops,
    exported_files,
    narrow_types,
    quantisation,
    rewrites,
    value_shapes,
)
from tests.cases.graphs.registry import CASES

__all__ = [
    "CASES",
    "awkward_ops",
    "exported_files",
    "narrow_types",
    "quantisation",
    "rewrites",
    "value_shapes",
]
