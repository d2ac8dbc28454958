"""Seeded random graphs that imitate what exporters write, with the reference's answers."""

from tests.generator import arithmetic, control, integers, layers, moves, quantised, ranges, rarer
from tests.generator.graph import FP16, FP32, Graph

__all__ = ["FAMILIES", "FP16", "FP32", "mixed", "sweep"]

MODULES = (arithmetic, control, integers, layers, moves, quantised, ranges, rarer)
# Each family of ops, with how often it is chosen.
WEIGHTS = {family: weight for module in MODULES for family, weight in module.FAMILIES.items()}
FAMILIES = {family.__name__: family for family in WEIGHTS}
# HTP's compiler merges ops with their neighbours, so a sweep tries each between these.
NEIGHBOURS = (arithmetic.light, arithmetic.light, layers.pointwise_product, moves.cut)


def mixed(seed, precision):
    """A graph in which any op may follow any other."""
    g = Graph(seed, precision)
    g.grow(WEIGHTS, g.chance.randint(3, 14))
    return g


def sweep(name, seed, precision):
    """A graph that holds one family, at one of many sizes, and perhaps an op on each side."""
    for attempt in range(1000):
        g = Graph(f"{name} {seed} {attempt}", precision, changes_shapes=False)
        steps = [g.chance.choice(NEIGHBOURS), FAMILIES[name], g.chance.choice(NEIGHBOURS)]
        wanted = [step for i, step in enumerate(steps) if i == 1 or g.chance.random() < 0.5]
        if all(g.attempt(step, g.floats[-1]) for step in wanted):
            return g
    raise AssertionError(f"no graph takes {name}")
