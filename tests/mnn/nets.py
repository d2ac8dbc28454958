"""Small nets for what the converted cases do not reach.

Each maker takes a seeded generator. One that MNN cannot always run returns its own answer.
"""

import struct

import numpy as np

from tests.cases.kit import f32, i32
from tests.mnn.writer import NC4HW4, NCHW, NHWC, Net

MAKERS = {}


def maker(count):
    def register(function):
        MAKERS[function.__name__] = (function, count)
        return function

    return register


def make(name, seed):
    net = Net()
    answer = MAKERS[name][0](net, np.random.default_rng(seed), seed)
    net.expected = None if answer is None else {net.tensors[-1]: answer}
    return net


def floats(rng, *shape):
    return rng.standard_normal(shape).astype("f4")


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def image(net, rng, channels, *sizes):
    return net.input(floats(rng, pick(rng, 1, 2), channels, *sizes), NC4HW4)


def window(rng, largest=4):
    names = [f"{what}{axis}" for what in ("kernel", "stride") for axis in "XY"]
    return {name: int(rng.integers(1, largest + 1)) for name in names}


@maker(40)
def convolution(net, rng, _):
    kind = pick(rng, "Convolution", "Convolution", "ConvolutionDepthwise")
    common = window(rng) | {"padMode": pick(rng, 0, 0, 1, 2), "dilateY": pick(rng, 1, 2)}
    if kind == "ConvolutionDepthwise":
        common |= {"group": 6, "strideX": 2, "strideY": 1}
    common |= pick(rng, {}, {"relu": 1}, {"relu6": 1}) | {"outputCount": 6, "inputCount": 6}
    if common["padMode"] == 0:
        common |= pick(rng, {"padX": 1, "padY": 2}, {"pads": rng.integers(3, size=4)})
    count = 36 // common.get("group", 1) * common["kernelX"] * common["kernelY"]
    x = image(net, rng, 6, *rng.integers(8, 13, 2))
    net.op(kind, x, common=common, weight=floats(rng, count), bias=floats(rng, 6))


@maker(30)
def deconvolution(net, rng, _):
    kind, group = pick(rng, ("Deconvolution", 1), ("DeconvolutionDepthwise", 5))
    stride = pick(rng, 1, 2)
    common = {
        "kernelX": pick(rng, 2, 3, 4),
        "kernelY": pick(rng, 3, 4),
        "strideX": stride,
        "strideY": 2,
    }
    common |= {"outputCount": 5, "inputCount": 5, "group": group}
    operands = [net.input(floats(rng, 1, 5, 4, 6), NC4HW4)]
    form = pick(
        rng,
        {"padX": 1, "outPads": [1, 0]},
        {"padMode": 1},
        {"padMode": 2},
        None if group == 1 else {},
    )
    if form is None:
        form = {"padMode": 2, "hasOutputShape": 1}
        operands.append(i32([1, pick(rng, 7, 8), 6 * stride, 5]))
    weight = floats(rng, 25 // group * common["kernelX"] * common["kernelY"])
    net.op(kind, *operands, common=common | form, weight=weight, bias=floats(rng, 5))


def packed(values, bits):
    return np.packbits(np.asarray(values)[:, None] >> np.arange(bits - 1, -1, -1) & 1).tobytes()


def encoded(rng, rows, depth, runs):
    """Weights as indices into a table of codes."""
    bits = int(rng.integers(2, 9))
    table = np.arange(-(1 << bits - 1), 1 << bits - 1)
    is_wide, is_asymmetric = pick(rng, 0, 1), pick(rng, 0, 1)
    shape = struct.pack("<B2I" if is_wide else "<B2H", 2, runs, rows * depth // runs)
    listed = bytes([len(table) % 256]) + table.astype("i1").tobytes()
    buffer = shape + listed + packed(rng.integers(len(table), size=rows * depth), bits)
    scales = rng.uniform(0.5, 1, runs) / len(table)
    scales[0] *= pick(rng, 0, 1)
    alpha = np.stack([rng.uniform(-0.6, 0.1, runs), scales], 1) if is_asymmetric else scales
    quan = {"buffer": np.frombuffer(buffer, "u1"), "alpha": alpha, "type": 1, "shapeInt32": is_wide}
    return quan | {"quantScale": 1, "aMin": table[0], "readType": runs * is_asymmetric}


@maker(40)
def quantised_weights(net, rng, _):
    rows, channels, kernel = pick(rng, 7, 136), 128, pick(rng, 1, 1, 3)
    depth = channels * kernel * kernel
    quan = encoded(rng, rows, depth, rows * pick(rng, 1, 2, 4, 8))
    common = {
        "kernelX": kernel,
        "kernelY": kernel,
        "strideX": 2,
        "outputCount": rows,
        "inputCount": channels,
    }
    x = image(net, rng, channels, 4, 5)
    if kernel == 1 and pick(rng, 0, 1):
        x = net.op("Reshape", x, i32([-1, channels, 1, 1]))
    net.op("Convolution", x, common=common, quan=quan, bias=floats(rng, rows))


@maker(3)
def other_weights(net, rng, seed):
    codes = rng.integers(256, size=48)
    quan = [
        {"index": [1, 5, 47], "alpha": [0.5, -2, 3], "weightSize": 48},
        {
            "type": 4,
            "buffer": codes,
            "alpha": rng.uniform(0.01, 0.02, 8),
            "aMin": -128,
            "quantScale": 1,
        },
        {"type": 4, "buffer": codes, "alpha": rng.uniform(0.01, 0.02, 16)},
    ][seed]
    common = {"outputCount": 8, "inputCount": 6}
    x, bias = floats(rng, 1, 6, 3, 3), floats(rng, 8)
    net.op("Convolution", net.input(x, NC4HW4), common=common, quan=quan, bias=bias)
    if "index" not in quan:
        return None
    weights = np.zeros(48, "f4")
    weights[quan["index"]] = quan["alpha"]
    return np.einsum("nchw,oc->nohw", x, weights.reshape(8, 6)) + bias[:, None, None]


@maker(80)
def pooling(net, rng, _):
    params = window(rng, 3) | {"type": pick(rng, 0, 1), "padType": pick(rng, 0, 0, 0, 1, 2)}
    params |= pick(rng, {}, {}, {"kernelX": 9, "kernelY": 7})
    if params["padType"] == 0:
        params |= {"ceilModel": pick(rng, 0, None)}
        if min(params["kernelX"], params["kernelY"]) > 1:
            params |= pick(rng, {}, {"padX": 1, "padY": 1}, {"padX": 1, "pads": [0, 1, 0, 1]})
            params |= {"countType": pick(rng, 0, 1, 2)}
    net.op("Pooling", image(net, rng, 3, *rng.integers(5, 11, 2)), **params)


@maker(60)
def interp(net, rng, _):
    params = {"resizeType": pick(rng, 1, 2, 3, 4)}
    params |= pick(
        rng, {}, {"alignCorners": 1}, {"halfPixelCenters": 1}, {"ctm": pick(rng, 1, 2, 3, 4, 5)}
    )
    operands = [image(net, rng, 3, 5, 7)]
    size = pick(
        rng, {"outputHeight": 12, "outputWidth": 4}, {"heightScale": 2, "widthScale": 1.5}, None
    )
    if size is None:
        operands.append(pick(rng, i32([8, 16]), f32([1, 1, 2, 1.75])))
    net.op("Interp", *operands, **params, **size or {})


@maker(26)
def binary(net, rng, seed):
    kinds = [(kind, True) for kind in (13, 14, 17, 19, 20, 22, 1, 6)]
    kinds += [
        (kind, False)
        for kind in (7, 13, 17, 19, 21, 22, 23, 24, 25, 26, 27, 28, 8, 9, 10, 11, 14, 2)
    ]
    kind, is_float = kinds[seed]
    a, b = floats(rng, 3, 8) * 5, floats(rng, 8) * 3
    if not is_float:
        a, b = a.astype("i4"), (np.sign(b) * np.ceil(abs(b))).astype("i4")
    a = abs(a) if kind == 6 else a
    net.op(
        "BinaryOp",
        net.input(a),
        net.input(abs(b) if kind in (27, 28) else b),
        opType=kind,
        activationType=int(kind == 2),
    )


@maker(9)
def unary(net, rng, seed):
    kind = [4, 6, 16, 17, 23, 26, 27, 28, 33][seed]
    x = rng.uniform(0.05 if kind == 6 else -0.95, 0.95, 24).astype("f4")
    net.op("UnaryOp", net.input(np.round(x * 8) / 2 if kind == 23 else x), opType=kind)


@maker(30)
def strided_slice(net, rng, seed):
    masks = [{}, {"begin": 1, "end": 6}, {"shrink": 2}, {"newAxis": 2}, {"ellipsis": 2}][seed % 5]
    steps = np.where(np.arange(3) == 2, pick(rng, 1, 2, -1), 1)
    begin, end = rng.integers(0, 2, 3), rng.integers(3, 5, 3)
    begin, end = np.where(steps < 0, end, begin), np.where(steps < 0, begin, end) - pick(rng, 0, 5)
    x = floats(rng, 5, 5, 5, 5)
    net.op("StridedSlice", net.input(x), i32(begin), i32(end), i32(steps), **masks)
    cuts = [slice(*bounds) for bounds in zip(begin, end, steps, strict=True)]
    return [
        x[cuts[0], cuts[1], cuts[2]],
        x[: end[0], begin[1] :, begin[2] :: steps[2]],
        x[cuts[0], begin[1], cuts[2]],
        x[cuts[0], None, cuts[2]],
        x[cuts[0], ..., cuts[2]],
    ][seed % 5]


@maker(1)
def layouts(net, rng, _):
    x = net.input(floats(rng, 2, 5, 6, 3), NHWC)
    packed_x = net.op("ConvertTensor", x, source=NHWC, dest=NC4HW4)
    common = {"outputCount": 4, "inputCount": 3, "kernelY": 2}
    y = net.op("Convolution", packed_x, common=common, weight=floats(rng, 24), bias=floats(rng, 4))
    y = net.op("Scale", y, channels=4, scaleData=floats(rng, 4), biasData=floats(rng, 4))
    y = net.op("PReLU", y, slopeCount=4, slope=floats(rng, 4))
    net.op("Shape", y)
    net.op("Cast", net.op("Shape", y, op_format=NCHW), dstT=10)
    net.op("ConvertTensor", y, source=NC4HW4, dest=NHWC)
    net.op("Reshape", y, i32([2, 3, 4, 8]), dimType=NHWC)
    net.op("Reshape", y, dims=[2, 8, 3, 4], dimType=NHWC)
    net.op("Reshape", y, dims=[0, -1])
    net.op("Pooling", x, kernelX=2, kernelY=2, strideX=2, strideY=1, padType=1)
    net.op("DepthToSpace", net.input(floats(rng, 1, 2, 3, 8), NHWC), blockSize=2)


@maker(1)
def moves(net, rng, _):
    x = net.input(floats(rng, 2, 6, 4))
    net.op("Slice", x, count=3, axis=1, slicePoints=[1, 4])
    net.op("Slice", x, count=3, axis=1, slicePoints=[1, -1, 2], sourceType=1)
    net.op("Slice", x, count=2, axis=-1, slicePoints=[2], sourceType=1)
    net.op("Slice", x, count=2, axis=1, slicePoints=[3], sourceType=4)
    net.op("SliceTf", x, i32([0, 2, 1]), i32([1, -1, 2]))
    net.op("Unpack", x, count=4, axis=2)
    net.op("Pack", x, x, axis=-1)
    net.op("ExpandDims", x, axis=1)
    net.op("Permute", x)
    net.op("Reverse", x, i32(1))
    net.op("GatherV2", x, net.input(i32([[0, 1], [9, -1]])), i32(0))
    net.op("OneHot", net.input(i32([2, 0])), i32(3), f32(5), f32(-1))
    net.op("ScatterNd", i32([[2], [0]]), net.input(floats(rng, 2, 3)), i32([4, 3]))
    for mode in range(4):
        net.op("Padding", x, i32([[0, 0], [2, 1], [1, 3]]), mode=mode)
    for mode in range(2):
        net.op("SpaceToDepth", net.input(floats(rng, 1, 3, 4, 6)), blockSize=2, mode=mode)


@maker(1)
def layers(net, rng, _):
    x = net.input(floats(rng, 2, 6, 4))
    for kind in range(4):
        net.op("Eltwise", x, net.input(floats(rng, 2, 6, 4)), x, type=kind)
    net.op("Threshold", x, alpha=0.25)
    net.op("LayerNorm", x, axis=[-2, -1], epsilon=0.01, gamma=floats(rng, 24), beta=floats(rng, 24))
    net.op("LayerNorm", x, axis=[-1], epsilon=0.01, group=3)
    net.op(
        "LayerNorm",
        x,
        axis=[-1],
        epsilon=0.01,
        gamma=floats(rng, 4),
        beta=floats(rng, 4),
        useRMSNorm=1,
    )
    net.op("BatchMatMul", x, x, adjX=1)
    net.op("MatMul", net.input(floats(rng, 3, 5)), floats(rng, 4, 5), floats(rng, 4), transposeB=1)
    truths = net.input(i32([[0, 1, 1], [1, 1, 1], [0, 0, 0]]))
    for kind in (7, 8):
        net.op("Reduction", truths, operation=kind, dim=[1])
    picture = net.input(floats(rng, 1, 5, 6, 7), NC4HW4)
    for region in range(2):
        net.op("LRN", picture, regionType=region, localSize=3, alpha=0.5, beta=0.75)
    regions = f32([[0, 1, 1, 5, 4], [0, 0.5, 2, 3, 5]])
    net.op("ROIAlign", picture, regions, pooledWidth=2, pooledHeight=3, spatialScale=1, aligned=1)


@maker(1)
def suppression(net, rng, _):
    corners = rng.uniform(0, 3, (12, 2))
    boxes = net.input(np.hstack([corners, corners + 2]).astype("f4"))
    net.op(
        "NonMaxSuppressionV2", boxes, net.input(rng.random(12, "f4")), i32(3), f32(0.3), f32(0.1)
    )


@maker(4)
def gru(net, rng, seed):
    directions, size, units = 1 + seed % 2, 3, 4
    shapes = [
        (size + units, 2 * units),
        (1, 2 * units),
        (size + units, units),
        (1, units),
        (1, 3 * units),
    ]
    weights = [floats(rng, *shape) / 2 for _ in range(directions) for shape in shapes]
    x, state = net.input(floats(rng, 5, 1, size)), net.input(floats(rng, directions, 1, units))
    params = {
        "isBidirectional": directions - 1,
        "linearBeforeReset": 1,
        "keepAllOutputs": seed // 2,
    }
    net.op("RNNSequenceGRU", x, *weights, state, count=1 + (seed == 2), numUnits=units, **params)


@maker(2)
def int8_ops(net, rng, seed):
    kind, group = [("ConvInt8", 1), ("DepthwiseConvInt8", 8)][seed]
    limits = {"clampMin": -127, "clampMax": 127}
    x = net.input(np.round(floats(rng, 1, 8, 5, 5) * 64) / 64, NC4HW4)
    codes = net.op("FloatToInt8", x, tensorScale=[32] * 8, **limits)
    own = {"weight": rng.integers(-50, 50, 576 // group), "bias": rng.integers(-999, 999, 8)}
    own |= {"scale": rng.uniform(2e-3, 4e-3, 8)} | limits
    common = {"kernelX": 3, "kernelY": 3, "padX": 1, "padY": 1, "relu": seed, "group": group}
    codes = net.op(kind, codes, common=common | {"outputCount": 8, "inputCount": 8}, int8=own)
    net.op("Int8ToFloat", codes, tensorScale=rng.uniform(0.1, 0.2, 8))


def names(*lists):
    return [{"names": own} for own in lists]


@maker(2)
def branches(net, rng, seed):
    graphs = []
    for name, kind in (("then", 4), ("otherwise", 1)):
        branch = Net()
        y = branch.op("UnaryOp", branch.input(floats(rng, 3), name=f"{name}_x"), opType=kind)
        graphs.append(branch.as_subgraph(name, y))
    net.fields["graphs"] = graphs
    operands = net.input(i32([seed])), net.input(floats(rng, 3))
    net.op(
        "If",
        *operands,
        then="then",
        otherwise="otherwise",
        inputs=names([], ["then_x", "otherwise_x"]),
    )


@maker(2)
def counted_loop(net, rng, seed):
    body = Net()
    trip, goes_on = body.input(i32(0)), body.input(i32(1))
    total, step = body.input(floats(rng, 3)), body.input(floats(rng, 3))
    share = body.op("BinaryOp", step, body.op("Cast", trip, dstT=1), opType=2)
    total = body.op("BinaryOp", total, share, opType=0)
    net.fields["graphs"] = [body.as_subgraph("body", goes_on, total, step, share)]
    values = [net.input(x) for x in (i32([3 + seed]), i32([1]), floats(rng, 3), floats(rng, 3))]
    net.op("While", *values, count=3, body="body")


@maker(1)
def conditional_loop(net, rng, _):
    test, body = Net(), Net()
    is_less = test.op("BinaryOp", test.input(i32(0), name="tested"), i32(4), opType=12)
    count = body.op("BinaryOp", body.input(i32(0), name="count"), i32(1), name="next")
    factors = [body.input(floats(rng, 3), name=name) for name in ("power", "base")]
    power = body.op("BinaryOp", *factors, opType=2, name="higher")
    net.fields["graphs"] = [
        test.as_subgraph("test", is_less),
        body.as_subgraph("body", count, power),
    ]
    values = [net.input(x) for x in (i32([1]), floats(rng, 3), floats(rng, 3))]
    inputs = names(["tested", "count"], ["power"], ["base"])
    updates = names(["next", "count"], ["next", "tested"], ["higher", "power"])
    params = {"inputs": inputs, "updates": updates, "outputs": ["next", "higher"]}
    net.op("While", *values, count=2, condition="test", body="body", **params)
