"""Older opsets, model-local functions, and what is said of a model that cannot be loaded."""

import numpy as np
import onnx
import pytest

from tests.cases.kit import Case, f32, i64, normal, peer_case, ramp
from tests.e2e.program import tensortap

IMAGE = normal(1, 2, 4, 6)


@pytest.mark.parametrize(
    ("opset", "node"),
    [
        (7, "y = Upsample <scales = [1.0, 1.0, 1.5, 2.5]> (x)"),
        (9, 'y = Upsample <mode = "linear"> (x, up)'),
        (10, "y = Resize(x, mixed)"),
        (10, 'y = Resize <mode = "linear"> (x, mixed)'),
        (11, "y = Resize(x, none, none, sizes)"),
        (10, "y = RoiAlign <output_height = 2, output_width = 2> (x, regions, images)"),
        (16, 'y = GridSample <mode = "bicubic"> (x, grid)'),
        (17, "s = Transpose <perm = [0, 2, 3, 1]> (x) y = DFT(s)"),
        (17, "s = Transpose <perm = [0, 2, 3, 1]> (x) y = DFT <axis = 2> (s)"),
        (17, "w = HammingWindow(six) y = Mul(x, w)"),
        (10, "y = Pad <pads = [0, 0, 1, 2, 0, 1, 0, 1], value = 1.5> (x)"),
        (9, "y, places = TopK <k = 2> (x)"),
        (9, "y = Scatter <axis = 3> (x, at, update)"),
        (11, "y = Hardmax(x)"),
        (10, "y = Dropout <ratio = 0.3> (x)"),
    ],
)
def test_older_opsets(opset, node, write):
    constants = {
        "up": f32([1, 1, 2, 1.5]),
        "mixed": f32([1, 1, 1.75, 0.7]),
        "none": f32([]),
        "sizes": i64([1, 2, 3, 9]),
        "regions": f32([[0.5, 1, 4, 3]]),
        "images": i64([0]),
        "grid": normal(1, 3, 3, 2),
        "six": i64(6),
        "at": i64([[[[4]]]]),
        "update": f32([[[[9]]]]),
    }
    case = peer_case(node, {"x": IMAGE}, opset=opset, **constants)
    tensortap("test", write(case), "--atol", 1e-5)


def test_opset_1_where_its_meaning_is_kept(write):
    text = """(float[2,2] x) => (float[2,4] y) {
        shifted = Add <broadcast = 1, consumed_inputs = [0]> (x, row)
        joined = Concat(x, shifted)
        y = Reshape <shape = [2, 4]> (joined)
    }"""
    case = Case(text, opset=1, row=f32([10, 20]))
    tensortap("test", write(case.call({"x": ramp(2, 2)}, [0, 1, 10, 21, 2, 3, 12, 23])))


@pytest.mark.parametrize(
    ("opset", "node", "words"),
    [
        (6, "y = BatchNormalization(x, row, row, row, row)", ["'is_test'", "training"]),
        (99, "y = Relu(x)", ["opset 99"]),
    ],
)
def test_meanings_that_are_not_kept_are_refused(opset, node, words, write):
    folder = write(Case(f"(float[2,2] x) => (y) {{ {node} }}", opset, row=f32([1, 2])))
    tensortap.refuses("run", folder / "model.onnx", saying=words)


def test_batched_scan_of_opset_8(write):
    text = """(float[2,1] start, float[2,3,1] x, float[1] gain)
           => (float[2,1] end, float[2,3,1] y) {
        end, y = Scan("", start, x) <num_scan_inputs = 1, directions = [1],
            body = step (float[1] before, float[1] item) => (float[1] after, float[1] shown) {
                after = Add(before, item)
                shown = Mul(after, gain)
            }>
    }"""
    inputs = {"start": [0, 10], "x": ramp(6), "gain": [2]}
    tensortap("test", write(Case(text, 8).call(inputs, [3, 22], [4, 6, 6, 30, 38, 44])))


def with_functions(text, *functions, opset=17):
    case = Case(text, domains=[("local", 1)])
    header = f'<domain: "local", opset_import: ["": {opset}, "local": 1]>'
    case.model.functions.extend(onnx.parser.parse_function(header + text) for text in functions)
    return case


def test_functions_pass_attributes_on_and_name_their_nodes(write):
    case = with_functions(
        """(float[2] x) => (float[2] a, float[2] b) {
            a = local.Outer <slope = 0.5> (x)
            b = local.Outer(x)
        }""",
        "Outer <slope> (x) => (y) { t = local.Inner <leak: float = @slope> (x) y = Neg(t) }",
        "Inner <leak: float = 0.25> (x) => (y) { y = LeakyRelu <alpha: float = @leak> (x) }",
    )
    folder = write(case.call({"x": [-4, 1]}, [2, -1], [1, -1]))
    tensortap("test", folder)
    names = {f"Outer_{y}/{node}" for y in "ab" for node in ("Inner_t/LeakyRelu_y", "Neg_y")}
    assert set(tensortap.placements(folder / "model.onnx")) == names


def test_function_ports_left_out_passed_through_or_constant(write):
    case = with_functions(
        """(float[2] x, float top) => (float[2] low, float[2] same, float one, float[2] high) {
            low, same, one = local.Bound(x, "", top)
            high = local.Bound(x, top)
        }""",
        """Bound (x, least, most) => (y, x, one) {
            one = Constant <value_float = 1.0> ()
            always = Cast <to = 9> (one)
            y = If(always) <then_branch = t () => (a) { a = Clip(x, least, most) },
                            else_branch = e () => (b) { b = Neg(x) }>
        }""",
    )
    tensortap("test", write(case.call({"x": [1, 5], "top": 3}, [1, 3], [1, 5], 1, [3, 5])))


def test_functions_have_their_own_opset_and_overloads(write):
    case = with_functions(
        "(float[1,2,4] x) => (float[1,2,4] y) { t = local.F(x) y = local.F(t) }",
        "F (x) => (y) { y = Softmax(x) }",
        "F (x) => (y) { y = Neg(x) }",
        opset=11,
    )
    case.model.functions[1].overload = case.model.graph.node[1].overload = "negate"
    tensortap("test", write(case.call({"x": np.zeros(8)}, np.full(8, -0.125))))


def chain(length, body):
    links = [f"F{i} (x) => (y) {{ {body.format(f'local.F{i + 1}')} }}" for i in range(length)]
    return [*links, f"F{length} (x) => (y) {{ y = Neg(x) }}"]


@pytest.mark.parametrize(
    ("functions", "words"),
    [
        (["F0 (x) => (y) { y = local.G(x) }", "G (x) => (y) { y = local.F0(x) }"], ["itself"]),
        (chain(40, "y = {0}(x)"), ["nested"]),
        (chain(30, "t = {0}(x) y = {0}(t)"), ["262144 nodes"]),
        (["F0 (a) => (y) { y = Neg(x) }"], ["F0_y/Neg_y", "'x'"]),
        (["F0 (x) => (y) { t = Neg(x) }"], ["F0_y", "'y'"]),
        (["F0 () => (y) { y = Constant <value_int = 1> () }"], ["F0_y", "1 inputs"]),
    ],
)
def test_bad_functions(functions, words, write):
    folder = write(with_functions("(float[2] x) => (y) { y = local.F0(x) }", *functions))
    tensortap.refuses("run", folder / "model.onnx", saying=words)


def test_no_other_fault_hides_a_lacking_op(write):
    case = with_functions(
        """(seq(float[2]) list, string[1] text, float[2] x) => (y) {
            a = Relu <slope = 2> (x)
            b = Constant <value_string = "word"> ()
            c = Mapper(list) <body = inner (float[2] item) => (out) { out = InBody(item) }>
            y = local.F(c)
        }""",
        "F (x) => (y) { y = InFunction(x) }",
    )
    tensortap.refuses("run", write(case) / "model.onnx", saying=["Mapper", "InBody", "InFunction"])
