"""Networks that go wrong on the HTP emulator if given to it as written, and healthy look-alikes.

Each case's truth.json has the culprit (null if healthy), the kind of fault and, where the damage
first shows at a later node, that node as `symptom`. The faults were seen through ONNX Runtime's
QNN provider, so our lowering may simply be right.
"""

import numpy as np

from tests.cases.kit import f32, i64
from tests.cases.networks import WIDTH, Net, fine, fine_dense, image_fault, rms_chain

NETWORKS = {}


def case(function):
    NETWORKS[function.__name__] = function
    return function


@case
def square_overflow():
    """A square saturates inside a spelled-out RMS norm; the output stays finite."""
    return rms_chain(300, 1e-6, "overflow")


@case
def exp_overflow():
    """Exp saturates on its few inputs above 11.8 and a Log hides the size of the loss."""
    n = Net()
    bad = n.op("Exp", n.token_stem(6))
    return n.finish(n.token_head(n.op("Log", n.op("Add", bad, 1.0))), culprit=bad, kind="overflow")


@case
def epsilon_underflow_before_log():
    """An epsilon of 1e-10 vanishes, so a later Log sees zero."""
    n = Net()
    bad = n.op("Add", n.op("Relu", n.op("Sub", n.token_stem(), 1.5)), 1e-10)
    log = n.op("Log", bad)
    return n.finish(n.token_head(log), culprit=bad, kind="underflow", symptom=log)


@case
def matmul_subnormal_weights():
    """Weights near 1e-6 keep only a few bits, which costs about two percent."""
    n = Net()
    bad = n.dense(n.token_stem(1000), gain=5e-6)
    return n.finish(n.token_head(n.op("Relu", bad)), culprit=bad, kind="underflow")


@case
def int64_product_wraps():
    """An int64 product is computed in 32 bits."""
    n = Net()
    ids = n.op("Add", n.input(n.random.integers(0, 50000, (1, 16))), i64(7))
    bad = n.op("Mul", ids, i64(100003))
    bucket = n.op("Abs", n.op("Div", bad, i64(100000000)))
    x = n.op("Add", n.token_stem(), n.op("Gather", n.normal(64, WIDTH), bucket))
    return n.finish(n.token_head(x), culprit=bad, kind="overflow")


@case
def exp_of_masked_scores():
    """Exp of about -100 gives a huge negative number instead of zero."""
    n = Net()
    bad = n.op("Exp", n.op("Add", n.token_stem(), f32([0] * 24 + [-100] * 8)))
    return n.finish(n.token_head(n.op("Tanh", bad)), culprit=bad, kind="wrong-op")


@case
def div_by_large_value():
    """Div gives zero for divisors above 16384, though the quotient is an ordinary number."""
    n = Net()
    x = n.token_stem(4000)
    bad = n.op("Div", x, n.op("Add", n.op("Abs", x), 12000.0))
    return n.finish(n.token_head(bad), culprit=bad, kind="underflow")


@case
def sin_of_large_angle():
    """Sin of exactly representable angles near 1000 keeps about one digit."""
    n = Net()
    positions = n.input(f32(np.arange(1000, 1016).reshape(1, 16, 1)))
    bad = n.op("Sin", n.op("Mul", positions, f32(2.0 ** -(np.arange(WIDTH) % 4))))
    return n.finish(n.token_head(n.op("Mul", n.token_stem(), bad)), culprit=bad, kind="precision")


@case
def average_pool_ceil_mode():
    """The last row and column of a ceil-mode average pool are wrong."""
    return image_fault(
        "AveragePool", size=7, attributes="kernel_shape = [2,2], strides = [2,2], ceil_mode = 1"
    )


@case
def average_pool_same_upper():
    """Trailing padding is counted in the average although the node excludes it."""
    return image_fault(
        "AveragePool", size=7, attributes='kernel_shape = [2,2], auto_pad = "SAME_UPPER"'
    )


@case
def resize_nearest_floor():
    """Half-pixel nearest Resize ignores the floor rounding mode."""
    return image_fault(
        "Resize", "", "", i64([1, 4, 16, 16]), attributes='mode = "nearest", nearest_mode = "floor"'
    )


@case
def gather_elements_negative_index():
    """Negative run-time indices of GatherElements give zero."""
    n = Net()
    x = n.token_stem()
    bad = n.op(
        "GatherElements",
        x,
        n.input(n.random.integers(-4, 16, (1, 16, WIDTH))),
        attributes="axis = 1",
    )
    return n.finish(n.token_head(bad), culprit=bad, kind="wrong-op")


@case
def qdq_conv_bias_scale():
    """A bias shared by two Convs is misread by the one whose input scale does not match it."""
    n = Net()
    x = n.quantised(n.input(n.normal(1, 4, 8, 8)), 0.04, 128)
    for _ in range(3):
        x = n.quantised(n.quantised_conv(x, gain=0.15), 0.04, 128)
    w = n.op(
        "DequantizeLinear",
        n.random.integers(-100, 100, (4, 4, 1, 1)).astype(np.int8),
        f32([1e-4] * 4),
        np.zeros(4, np.int8),
        attributes="axis = 0",
    )
    b = n.op(
        "DequantizeLinear",
        np.array([6000, -6000, 4000, 8000], np.int32),
        f32([1e-6] * 4),
        np.zeros(4, np.int32),
        attributes="axis = 0",
    )
    matching = n.op("Conv", n.quantised(n.op("Tanh", x), 0.01, 128), w, b)
    bad = n.op("Conv", x, w, b)
    x = n.quantised(
        n.op("Add", n.quantised(matching, 5e-4, 128), n.quantised(bad, 5e-4, 128)), 8e-4, 128
    )
    return n.finish(n.quantised(n.quantised_conv(x), 1e-3, 128), culprit=bad, kind="encoding")


@case
def qdq_tanh_after_matmul():
    """A uint16 Tanh is right alone but unrelated to its input straight after a MatMul."""
    n = Net(opset=21)
    bad = n.op("Tanh", fine_dense(n, fine(n, n.input(n.normal(16, WIDTH))), 4))
    return n.finish(fine_dense(n, fine(n, bad), 3), culprit=bad, kind="wrong-op")


@case
def tanh_after_matmul():
    """Tanh of small values is 4% off after a MatMul, and right once the MatMul is observed."""
    n = Net()
    bad = n.op("Tanh", n.token_stem(0.02))
    return n.finish(n.token_head(bad), culprit=bad, kind="wrong-op")


@case
def healthy_attention_mask():
    """A -10000 mask gives absolute errors of several units that Softmax then discards."""
    n = Net()
    x = n.token_stem()
    keys = n.op("Transpose", n.dense(x), attributes="perm = [0,2,1]")
    scores = n.op("Mul", n.op("MatMul", x, keys), WIDTH**-0.5)
    weights = n.op("Softmax", n.op("Add", scores, np.triu(f32(np.full((16, 16), -10000)), 1)))
    return n.finish(n.token_head(n.op("MatMul", weights, x)))


@case
def healthy_relu_in_quantisation_range():
    """Conv outputs are clamped at zero by their encoding, as the Relu after them would do."""

    def build(quantise):
        n = Net()
        encode = n.quantised if quantise else lambda x, *_: x
        x = encode(n.input(n.normal(1, 4, 8, 8)), 0.03, 128)
        for layer in range(4):
            x = n.quantised_conv(x)
            x = encode(n.op("Relu", x if layer % 2 else encode(x, 0.02, 0)), 0.02, 0)
        return n.finish(encode(n.quantised_conv(x), 0.03, 128))

    return build(True).attach("float_model.onnx", build(False).model.SerializeToString())


@case
def healthy_deep_chain():
    """Rounding error grows smoothly over 96 nodes, with no node to blame."""
    n = Net()
    x = n.input(n.normal(1, 16, WIDTH))
    for _ in range(48):
        x = n.op("Clip", n.dense(x, gain=1.25), -1.0, 1.0)
    return n.finish(x)


@case
def healthy_argmax_near_ties():
    """ArgMax picks another class where the two best scores differ by less than rounding."""
    n = Net()
    x = n.op("Relu", n.dense(n.token_stem(tokens=64)))
    twins = np.repeat(n.normal(WIDTH, 4, scale=0.2), 2, axis=1) + n.normal(WIDTH, 8, scale=1e-4)
    scores = n.op("Softmax", n.op("MatMul", x, twins))
    return n.finish(scores, n.op("ArgMax", scores, attributes="axis = -1"))


@case
def healthy_fused_layer_norm():
    """A spelled-out LayerNorm is right when fused, and overflows once its square is observed."""
    n = Net(opset=17)
    x = n.token_stem(300)
    centred = n.op("Sub", x, n.op("ReduceMean", x, attributes="axes = [-1]"))
    variance = n.op("ReduceMean", n.op("Pow", centred, 2.0), attributes="axes = [-1]")
    unit = n.op("Div", centred, n.op("Sqrt", n.op("Add", variance, 1e-5)))
    return n.finish(n.dense(n.op("Add", n.op("Mul", unit, n.normal(WIDTH)), n.normal(WIDTH))))
