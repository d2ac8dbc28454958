"""Small graphs that a backend gets wrong unless tensortap takes care, one for each kind of fault.

The comments say what would go wrong.
"""

import numpy as np

from tests.cases.kit import f32, i64, normal, peer_case


def one(nodes, x, opset=19, **constants):
    return peer_case(nodes, {"x": x}, opset=opset, **constants)


def marked_column(mark, scale):
    image = normal(1, 32, 24, 24) * scale
    image[..., -1] = mark
    return one(
        "c = Conv <pads = [1,1,1,1]> (x, w) y = Slice(c, start, end, axis)",
        image,
        w=normal(32, 32, 3, 3) / 20,
        start=i64([0]),
        end=i64([22]),
        axis=i64([3]),
    )


def peaks(shape, places):
    scores = np.zeros(shape, np.float32)
    scores[places] = np.arange(len(places[-1]), 0, -1)
    return scores


def log_mel():
    size, bins = 128, 65
    time = np.arange(2048)
    quiet = 0.02 * np.sin(2 * np.pi * 440 / 16000 * time) + normal(2048) * 1e-4
    basis = np.exp(2j * np.pi * np.outer(np.arange(bins), np.arange(size)) / size)
    basis = (basis * np.hanning(size))[:, None]
    centres = 4 * np.arange(1, 16)[:, None]
    nodes = """
        re = Conv <strides = [64]> (x, cosines) im = Conv <strides = [64]> (x, sines)
        re2 = Mul(re, re) im2 = Mul(im, im) power = Add(re2, im2)
        mel = MatMul(bands, power) floored = Clip(mel, floor) logs = Log(floored)
        top = ReduceMax(logs) bottom = Sub(top, span) y = Max(logs, bottom)"""
    return one(
        nodes,
        f32(quiet * (time < 1024)).reshape(1, 1, -1),
        cosines=f32(basis.real),
        sines=f32(basis.imag),
        bands=f32(np.maximum(0, 1 - abs(np.arange(bins) - centres) / 4) / 100),
        floor=f32(1e-10),
        span=f32(8 * np.log(10)),
    )


def prices(x):
    return one("k = Mul(x, unit) y = MatMul(k, w)", x, unit=f32(1e-4), w=normal(32, 32) / 6)


ON_CPU = {
    # A Cast that does nothing would take the move before it along.
    "transpose_cast_scale": lambda: one(
        "t = Transpose <perm = [0,3,1,2]> (x) f = Cast <to = 1> (t) y = Div(f, white)",
        abs(normal(1, 16, 16, 3)) * 80,
        white=f32(255),
    ),
    "slice_cast_square": lambda: one(
        """c = Conv <strides = [4]> (x, w)
        a = Slice(c, zero, five, axis) fa = Cast <to = 1> (a) a2 = Pow(fa, two)
        b = Slice(c, five, ten, axis) fb = Cast <to = 1> (b) b2 = Pow(fb, two)
        power = Add(a2, b2) y = Sqrt(power)""",
        normal(1, 1, 40),
        w=normal(10, 1, 8) / 3,
        zero=i64([0]),
        five=i64([5]),
        ten=i64([10]),
        axis=i64([1]),
        two=f32(2),
    ),
    # Winograd's tiles would spread these beyond their windows.
    "winograd_beside_nan": lambda: marked_column(np.nan, 1),
    "winograd_beside_large_value": lambda: marked_column(-32768, 0.01),
}

# HTP is wrong at these shapes. Each is lowered in another way, and stays on the NPU.
SHAPES_ON_NPU = {
    "int8_matmul_of_odd_depth": lambda: one(
        "w = DequantizeLinear <axis = 1> (codes, scales, zeros) y = MatMul(x, w)",
        normal(8, 39),
        opset=21,
        codes=(normal(39, 128) * 50).clip(-127, 127).astype(np.int8),
        scales=f32(np.linspace(0.002, 0.004, 128)),
        zeros=np.zeros(128, np.int8),
    ),
    "pad_at_end_of_last_axis": lambda: one(
        "t = Transpose <perm = [0,3,1,2]> (x) p = Pad(t, pads) y = Conv <strides = [2,2]> (p, w)",
        normal(1, 48, 48, 3),
        pads=i64([0, 0, 0, 0, 0, 0, 1, 1]),
        w=normal(8, 3, 3, 3) / 5,
    ),
    "pad_before_softmax": lambda: one(
        "logits = MatMul(x, w) p = Pad(logits, pads, low) y = Softmax(p)",
        normal(2, 5, 32),
        w=normal(32, 10) / 6,
        pads=i64([0, 0, 0, 0, 0, 2]),
        low=f32(-100),
    ),
    "pad_after_slice_and_relu": lambda: one(
        "s = Slice(x, one, end, one) r = Relu(s) y = Pad(r, pads)",
        normal(1, 32, 24),
        one=i64([1]),
        end=i64([32]),
        pads=i64([0, 1, 0, 0, 0, 0]),
    ),
    "expand_then_scale": lambda: one(
        "e = Expand(x, shape) y = Mul(e, k)", normal(1, 12, 1), shape=i64([1, 12, 16]), k=f32(3)
    ),
    "top_k_past_65536": lambda: peer_case(
        "best, places = TopK(x, k)",
        {"x": peaks((1, 72000), (0, [70000, 12, 65536]))},
        "best, places",
        k=i64([3]),
    ),
    "max_pool_7_by_2": lambda: one(
        "y = MaxPool <kernel_shape = [7,7], strides = [2,2]> (x)", normal(1, 32, 28, 28)
    ),
    "average_pool_9_by_2": lambda: one(
        "y = AveragePool <kernel_shape = [9,9], strides = [2,2]> (x)", normal(1, 32, 28, 28)
    ),
    "conv_stride_past_input": lambda: one(
        "y = Conv <pads = [1,1,1,1], strides = [4,4]> (x, w)",
        normal(1, 8, 3, 3),
        w=normal(8, 8, 3, 3) / 5,
    ),
    "dilated_conv_to_one_pixel": lambda: one(
        "y = Conv <pads = [1,1,1,1], dilations = [2,2]> (x, w)",
        normal(1, 4, 3, 3),
        w=normal(16, 4, 3, 3) / 5,
    ),
    "widely_padded_row": lambda: one(
        "y = Conv <pads = [25,25], dilations = [5]> (x, w)",
        normal(1, 16, 128),
        w=normal(16, 16, 11) / 12,
    ),
}

# Operands and results fit FP16, but a step on the way would not.
VALUES_ON_NPU = {
    "log_softmax_of_large_vocabulary": lambda: one("y = LogSoftmax(x)", normal(1, 151936) / 20),
    "div_by_32768_per_channel": lambda: one(
        "f = Cast <to = 1> (x) y = Div(f, full_scale)",
        np.int16([[[-32768, -12000, -5, 0], [700, 16384, 30000, 32767]]]),
        full_scale=f32([[32768], [32768]]),
    ),
    "log_with_tiny_floor": lambda: one(
        "m = Max(x, floor) y = Log(m)", f32([[0, 0.5, 0, 2, 0.01, 0, 1, 30]]), floor=f32(1e-10)
    ),
    "sigmoid_of_rare_classes": lambda: one("y = Sigmoid(x)", normal(4, 64) * 0.3 - 8),
}

# The graph shows that FP16 or int32 will not do.
RANGES = {
    "multiply_by_1e9": lambda: one("y = Mul(x, k)", f32([[1e-5, 2e-5, 4e-5, 6e-5]]), k=f32(1e9)),
    "sin_of_large_positions": lambda: one(
        "f = Cast <to = 1> (x) angles = Mul(f, rates) y = Sin(angles)",
        np.arange(3000, 3008).reshape(8, 1),
        rates=f32(10000 ** -(np.arange(16) / 16)),
    ),
    "index_cast_to_float": lambda: one(
        """i = ArgMax <axis = -1> (x) f = Cast <to = 1> (i) q = Div(f, width) row = Floor(q)
        start = Mul(row, width) y = Sub(f, start)""",
        peaks((1, 3, 128 * 96), (0, [0, 1, 2], [12003, 9605, 5001])),
        width=f32(96),
    ),
}

# Only the data shows it.
DATA = {
    "int64_add_past_32_bits": lambda: peer_case(
        "y = Add(a, b)", {"a": i64([1_800_000_000, 5]), "b": i64([400_000_000, 7])}
    ),
    "int64_cum_sum_past_32_bits": lambda: one(
        "y = CumSum(x, axis)", i64([[900_000_000] * 4]), axis=i64(1)
    ),
    "input_beyond_float16": lambda: prices(1e5 + abs(normal(4, 32)) * 3e5),
    "log_mel_of_quiet_sound": log_mel,
}

ONCE_WRONG = ON_CPU | SHAPES_ON_NPU | VALUES_ON_NPU | RANGES | DATA
