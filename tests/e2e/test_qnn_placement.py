"""Networks that users bring, and that belong on the NPU although part of them may not."""

import numpy as np
import pytest

from tests.cases.kit import MICROSOFT, Case, describe, f32, i64, normal, peer_case, ramp
from tests.e2e.program import NPU, ONLY_NPU, tensortap

SELECTIONS = {
    "suppression": "picks = NonMaxSuppression(boxes, scores, most, half, half) "
    "kept = Gather <axis = 1> (picks, two) y = Gather <axis = 1> (boxes, kept)",
    "nonzero": "good = Greater(scores, half) places = NonZero(good) "
    "kept = Gather(places, two) y = Gather <axis = 1> (boxes, kept)",
    "compress": "good = Greater(scores, half) flat = Reshape(good, any) "
    "y = Compress <axis = 1> (boxes, flat)",
}


@pytest.mark.parametrize("selection", SELECTIONS)
def test_the_network_before_a_selection(selection, write):
    text = f"""(float[1,2,6] x) => (y) {{
        logits = Conv(x, gain)
        scores = Sigmoid(logits)
        shifts = Conv(x, w)
        rows = Transpose <perm = [0, 2, 1]> (shifts)
        boxes = Add(rows, anchors)
        {SELECTIONS[selection]}
    }}"""
    anchors = 10 * ramp(6, 1) + f32([0, 0, 8, 8])
    constants = {"gain": f32([[[1], [1]]]), "w": normal(4, 2, 1) / 8, "anchors": anchors}
    case = Case(text, most=i64([9]), half=f32([0.5]), two=i64(2), any=i64([-1]), **constants)
    for logits in ([2, -1, 1, -3, 3, -2], [-1] * 6, [-1, -1, -2, 1, -1, -1]):
        case.ask_peer(x=f32([[logits] * 2]) / 2)
    folder = write(case)
    tensortap("test", folder, *NPU, "--max-error", 5e-3)
    placed = tensortap.placements(folder, *NPU)
    assert placed["Conv_logits"] == placed["Conv_shifts"] == placed["Sigmoid_scores"] == "qnn"


def test_an_empty_roi_that_is_also_an_input(write):
    text = '(float[1,2,3,3] x) => (y) { y = Resize <mode = "linear"> (x, roi, scales) }'
    constants = {"roi": f32([]), "scales": f32([1, 1, 2, 2])}
    case = Case(text, opset=12, ir_version=6, **constants)
    case.model.graph.input.extend(describe(constants))
    tensortap("test", write(case.ask_peer(x=normal(1, 2, 3, 3))), *ONLY_NPU, "--max-error", 5e-3)


@pytest.mark.parametrize("gates", ['"Sigmoid"', '"HardSigmoid"'])
def test_an_lstm_that_names_its_activations(gates, write):
    node = f'y = LSTM <hidden_size = 4, activations = [{gates}, "Tanh", "Tanh"]> (x, w, r)'
    case = peer_case(node, {"x": normal(5, 1, 3)}, w=normal(1, 16, 3), r=normal(1, 16, 4) / 2)
    tensortap("test", write(case), *ONLY_NPU, "--max-error", 1e-2)


@pytest.mark.parametrize("soc", ["SM8650", "QCS6490"])
def test_a_network_of_qlinear_ops(soc, write):
    nodes = """
        a = QuantizeLinear(x, step, zero)
        b = QLinearConv(a, step, zero, w, step, none, wide, zero)
        c = MaxPool <kernel_shape = [2, 2]> (b)
        d = com.microsoft.QLinearAdd(c, wide, zero, c, wide, zero, wider, zero)
        y = DequantizeLinear(d, wider, zero)
    """
    steps = {"step": f32(1 / 32), "wide": f32(1 / 8), "wider": f32(1 / 4)}
    constants = {"w": np.int8(normal(4, 3, 3, 3) * 20), "zero": np.uint8(128), "none": np.int8(0)}
    case = peer_case(nodes, {"x": normal(1, 3, 6, 6)}, domains=MICROSOFT, **steps, **constants)
    tensortap("test", write(case), *ONLY_NPU, "--soc", soc, "--max-error", 3e-2)


def test_compile_says_what_falls_back(write, tmp_path):
    folder = write(peer_case("a = Relu(x) y = Det(a)", {"x": normal(3, 3)}))
    done = tensortap("compile", folder, "-o", tmp_path / "compiled.onnx")
    assert "1 node will run on the CPU instead: 'Det_y'" in done.stderr


@pytest.mark.parametrize("flags", [["--no-check"], ["--weights", "int8"]], ids=str)
def test_a_flag_that_had_no_effect_says_so(flags, write):
    done = tensortap("run", write(peer_case("y = Relu(x)", {"x": normal(3)})), *flags)
    assert f"{flags[0]} had no effect" in done.stderr
