"""Files as exporters write them."""

import numpy as np
from onnx import TensorProto

from tests.cases.graphs.registry import case
from tests.cases.kit import MICROSOFT, Case, f32


def _external_weights(w_place, b_place):
    c = Case(
        """(float[4] x) => (float[4] y) {
        scaled = Mul(x, w)
        y = Add(scaled, b)
    }""",
        w=f32([1, 2, 3, 4]),
        b=f32([10, 20, 30, 40]),
    )
    for tensor, place in zip(c.model.graph.initializer, (w_place, b_place), strict=True):
        before = c.files.get(place["location"], b"").ljust(place.get("offset", 0), b"\0")
        c.attach(place["location"], before + tensor.raw_data)
        tensor.ClearField("raw_data")
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
    return c.call({"x": [1, 1, 1, 1]}, [11, 22, 33, 44])


@case
def external_data_shared_file():
    """Two weights lie at different offsets of one file beside the model."""
    return _external_weights(
        {"location": "w.bin", "offset": 0, "length": 16},
        {"location": "w.bin", "offset": 4096, "length": 16},
    )


@case
def external_data_file_per_tensor():
    """Each weight has a file of its own, with no offset or length given."""
    return _external_weights({"location": "w.bin"}, {"location": "b.bin"})


@case
def initializer_overridden_by_input():
    """An initializer that is also an input is a default that one call may replace."""
    c = Case(
        """(float[2] x, float[2] w) => (float[2] y) {
        doubled = Mul(w, two)
        y = Add(x, doubled)
    }""",
        ir_version=8,
        w=f32([1, 2]),
        two=f32(2),
    )
    c.call({"x": [1, 1]}, [3, 5])
    c.call({"x": [1, 1], "w": [10, 20]}, [21, 41])
    return c.call({"x": [1, 1]}, [3, 5])


@case
def initializers_listed_as_inputs_ir3():
    """An old file lists every initializer as an input, yet only the data is required."""
    return Case(
        """(float[2] x, float[2] w, float two) => (float[2] y) {
        doubled = Mul(w, two)
        y = Add(x, doubled)
    }""",
        opset=8,
        ir_version=3,
        w=f32([1, 2]),
        two=f32(2),
    ).call({"x": [1, 1]}, [3, 5])


@case
def nodes_out_of_order():
    """A Cast is stored after the node that reads it, as float16 converters leave it."""
    return Case("""(float[3] x) => (float[3] y) {
        positive = Relu(half)
        y = Cast <to = 1> (positive)
        half = Cast <to = 10> (x)
    }""").call({"x": [-1, 0.5, 2]}, [0, 0.5, 2])


def _softmax_default_axis(opset, share):
    c = Case("(float[1,2,4] x) => (float[1,2,4] y) { y = Softmax(x) }", opset)
    return c.call({"x": np.zeros(8)}, np.full(8, share))


@case
def softmax_default_axis_opset11():
    """Before opset 13, Softmax treats everything from axis 1 on as one row."""
    return _softmax_default_axis(11, 0.125)


@case
def softmax_default_axis_opset13():
    """From opset 13, Softmax works along the last axis alone."""
    return _softmax_default_axis(13, 0.25)


@case
def simplified_layer_norm_default_domain():
    """A non-standard RMS normalisation that exporters place in the default domain."""
    c = Case(
        """(float[1,1,4] x) => (float[1,1,4] y) {
        y = SimplifiedLayerNormalization <axis = -1, epsilon = 1e-6, stash_type = 1> (x, gain)
    }""",
        opset=14,
        domains=MICROSOFT,
        gain=f32([1, 2, 3, 4]),
    )
    return c.call({"x": [2, -2, 2, -2]}, [1, -2, 3, -4])


@case
def skip_simplified_layer_norm_empty_outputs():
    """A contrib op whose two middle outputs are left unnamed."""
    c = Case(
        """(float[1,1,4] x, float[1,1,4] skip) => (float[1,1,4] y, float[1,1,4] sum) {
        y, "", "", sum = com.microsoft.SkipSimplifiedLayerNormalization
            <epsilon = 1e-6> (x, skip, gain)
    }""",
        opset=14,
        domains=MICROSOFT,
        gain=f32([1, 2, 3, 4]),
    )
    return c.call({"x": [2, -2, 2, -2], "skip": [1, 5, 1, 5]}, [1, 2, 3, 4], [3, 3, 3, 3])
