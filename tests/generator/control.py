"""If, Loop and Scan, whose bodies are made of the other families."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from tests.generator import arithmetic, layers, moves
from tests.generator.graph import Value, require


def there_and_back(g, x):
    return layers.swap_last_two(g, arithmetic.no_op(g, layers.swap_last_two(g, x)))


def square_dense(g, x):
    return layers.dense(g, x, x.size(-1))


KEEP_SHAPES = [arithmetic.activation, arithmetic.with_constant, arithmetic.combine]
KEEP_SHAPES += [arithmetic.no_op, arithmetic.softmax, there_and_back, square_dense]


def body_of(g, x, steps):
    """Builds a chain from `x` and takes it out of the graph again. Gives its nodes, the name of
    its result, and what it reads from outside."""
    first_node, first_value = len(g.nodes), len(g.values)
    g.values.append(x)
    y = x
    for step in steps:
        y = step(g, y)
    nodes = g.nodes[first_node:]
    del g.nodes[first_node:]
    g.values[first_value:] = [value for value in g.values[first_value + 1 :] if value in g.inputs]
    read = {name for node in nodes for name in node.input}
    constants = [constant for constant in g.constants if constant.name in read]
    g.constants[:] = [constant for constant in g.constants if constant.name not in read]
    return nodes, y.name, constants, [value for value in g.values if value.name in read]


def subgraph(g, nodes, inputs, outputs, constants):
    ports = ([onnx.ValueInfoProto(name=name) for name in names] for names in (inputs, outputs))
    return helper.make_graph(nodes, g.name("body"), *ports, constants)


def branch(g, x):
    condition = g.input(*(np.asarray(g.chance.random() < 0.5) for _ in range(g.calls)))
    branches, captures = {}, []
    for name in ("then_branch", "else_branch"):
        steps = g.chance.choices([*KEEP_SHAPES, moves.cut, layers.conv], k=g.chance.randint(1, 3))
        nodes, result, constants, read = body_of(g, x, steps)
        branches[name] = subgraph(g, nodes, [], [result], constants)
        captures += read
    return g.op("If", condition, captures=captures, **branches)


def loop(g, x):
    carried = Value(g.name("carried"), x.exact, x.noisy, x.is_stepped)
    nodes, result, constants, captures = body_of(g, carried, g.chance.choices(KEEP_SHAPES, k=2))
    trip, condition, more, item = (g.name(role) for role in ("trip", "condition", "more", "item"))
    nodes.append(helper.make_node("Identity", [condition], [more]))
    nodes.append(helper.make_node("Cast", [result], [item], to=TensorProto.FLOAT))
    body = subgraph(g, nodes, [trip, condition, carried.name], [more, result, item], constants)
    trips = g.input(*(np.asarray(g.chance.randint(1, 3)) for _ in range(g.calls)))
    return g.op("Loop", trips, None, x, outputs=2, captures=captures, body=body)[0]


def scan(g, x):
    require(x.rank > 1 and x.shape[0] <= 8)
    row = Value(g.name("row"), [a[0] for a in x.exact], [a[0] for a in x.noisy], x.is_stepped)
    nodes, result, constants, captures = body_of(g, row, g.chance.choices(KEEP_SHAPES, k=2))
    body = subgraph(g, nodes, [row.name], [result], constants)
    return g.op("Scan", x, captures=captures, body=body, num_scan_inputs=1)


FAMILIES = {branch: 2, loop: 1, scan: 1}
