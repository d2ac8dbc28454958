"""Quantisation parameters that must be read, not assumed."""

import numpy as np

from tests.cases.graphs.registry import case
from tests.cases.kit import Case, f32


def qdq(source, result, scale, zero_point, dtype="uint8"):
    """Graph text that quantises `source` and dequantises it into `result`."""
    return f"""
        {result}_scale = Constant <value = float {{{scale!r}}}> ()
        {result}_zero = Constant <value = {dtype} {{{zero_point}}}> ()
        {result}_q = QuantizeLinear({source}, {result}_scale, {result}_zero)
        {result} = DequantizeLinear({result}_q, {result}_scale, {result}_zero)
    """


@case
def qdq_conv_shared_bias():
    """An int32 bias shared by Convs with different input scales keeps its own scale."""
    c = Case(
        f"""(float[1,1,1,1] x) => (float[1,2,1,1] y0, float[1,2,1,1] y1) {{
        w = DequantizeLinear <axis = 0> (w_q, w_scale, w_zero)
        b = DequantizeLinear <axis = 0> (b_q, b_scale, b_zero)
        {qdq("x", "fine", 0.001, 0)}
        {qdq("x", "coarse", 0.004, 0)}
        conv0 = Conv(fine, w, b)
        conv1 = Conv(coarse, w, b)
        {qdq("conv0", "y0", 0.001, 0)}
        {qdq("conv1", "y1", 0.001, 0)}
    }}""",
        w_q=np.full((2, 1, 1, 1), 100, np.int8),
        w_scale=f32([1e-3, 2e-3]),
        w_zero=np.zeros(2, np.int8),
        b_q=np.full(2, 10000, np.int32),
        b_scale=f32([1e-6, 2e-6]),
        b_zero=np.zeros(2, np.int32),
    )
    return c.call({"x": 0.2}, [0.03, 0.06], [0.03, 0.06])


@case
def qdq_softmax_wide_output_range():
    """A quantised Softmax whose output encoding spans -1 to 1."""
    return Case(f"""(float[2,4] x) => (float[2,4] y) {{
        {qdq("x", "logits", 0.125, 128)}
        soft = Softmax <axis = -1> (logits)
        {qdq("soft", "y", 1 / 128, 128)}
    }}""").call({"x": [[0, 0, 0, 0], [2, 2, -14, -14]]}, [[0.25] * 4, [0.5, 0.5, 0, 0]])


@case
def qdq_conv_relu_signed_range():
    """A Relu must stay when the output encoding can hold negative values."""
    c = Case(
        f"""(float[1,1,1,4] x) => (float[1,1,1,4] y) {{
        {qdq("x", "data", 0.125, 128)}
        w = DequantizeLinear(w_q, w_scale, w_zero)
        conv = Conv(data, w)
        positive = Relu(conv)
        {qdq("positive", "y", 0.125, 128)}
    }}""",
        w_q=np.full((1, 1, 1, 1), 64, np.int8),
        w_scale=f32(1 / 64),
        w_zero=np.int8(0),
    )
    return c.call({"x": [-2, -0.5, 0, 3]}, [0, 0, 0, 3])
