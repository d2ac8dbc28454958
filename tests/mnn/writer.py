"""Writes .mnn files, with the ops, encodings and damage that MNN's converter will not make."""

import struct

import numpy as np

NCHW, NHWC, NC4HW4 = range(3)
DATA_TYPES = {"float32": 1, "int32": 3, "uint8": 4, "int8": 6}

# A table's tag and its fields, each as "slot:name:type". A type is one of struct's codes, "s" for a
# string or a table's name, and a list if it starts with "[".
TABLES = {
    "Net": "0 1:described:[Described 3:ops:[Op 4:outputs:[s 7:tensors:[s 9:usage:b "
    "10:graphs:[Graph",
    "Op": "0 0:inputs:[i 1:tag:B 2:params:? 3:name:s 4:outputs:[i 5:type:i 6:format:b 7:path:s",
    "Graph": "0 0:name:s 1:inputs:[i 2:outputs:[i 3:tensors:[s 4:ops:[Op",
    "Described": "0 1:index:i 4:encoding:Encoding",
    "Encoding": "0 0:scale:f 1:zero:f 2:min:f 3:max:f 4:type:i",
    "Common": "0 0:padX:i 1:padY:i 2:kernelX:i 3:kernelY:i 4:strideX:i 5:strideY:i 6:dilateX:i "
    "7:dilateY:i 8:padMode:b 9:group:i 10:outputCount:i 11:inputCount:i 12:relu:b 13:relu6:b "
    "14:pads:[i 15:outPads:[i 16:hasOutputShape:b",
    "Quan": "0 0:buffer:[B 1:alpha:[f 2:type:i 4:quantScale:f 8:aMin:i 9:readType:i "
    "11:shapeInt32:b 12:weightSize:I 13:index:[I",
    "Names": "0 0:names:[s",
    "Attribute": "0 0:s:s 1:i:i 3:key:s 7:list:List",
    "List": "0 0:s:[s 1:i:[i",
    "ArgMax": "2 0:outMaxVal:i 1:topK:i 2:axis:i",
    "Axis": "4 0:axis:i",
    "BinaryOp": "6 0:opType:i 2:activationType:i",
    "Blob": "7 0:dims:[i 1:format:b 2:type:i 3:uint8:[B 4:int8:[b 5:int32:[i 7:float32:[f "
    "9:external:[q",
    "Cast": "8 1:dstT:i",
    "Conv": "9 0:common:Common 1:weight:[f 2:bias:[f 3:quan:Quan 4:int8:Int8 6:external:[q",
    "Eltwise": "14 0:type:b 1:coeff:[f",
    "ExpandDims": "15 2:axis:i",
    "Flatten": "17 0:axis:i 1:endAxis:i",
    "Input": "21 0:dims:[i 1:type:i 2:format:b",
    "Interp": "22 0:widthScale:f 1:heightScale:f 2:outputWidth:i 3:outputHeight:i 4:resizeType:i "
    "5:alignCorners:b 6:halfPixelCenters:b 10:ctm:b",
    "LRN": "23 0:regionType:i 1:localSize:i 2:alpha:f 3:beta:f 4:bias:f",
    "MatMul": "25 1:transposeA:b 2:transposeB:b",
    "Pack": "28 1:axis:i",
    "Permute": "29 0:dims:[i",
    "Plugin": "30 0:type:s 1:attributes:[Attribute",
    "Pool": "31 0:padX:i 1:padY:i 2:isGlobal:b 3:kernelX:i 4:kernelY:i 5:strideX:i 6:strideY:i "
    "7:type:b 8:padType:b 10:ceilModel:b 11:pads:[i 12:countType:b",
    "PRelu": "32 0:slopeCount:i 1:slope:[f",
    "Reduction": "50 0:operation:b 1:dim:[i 3:keepDims:b",
    "Reshape": "55 0:dims:[i 1:dimType:b",
    "Roi": "57 0:pooledWidth:i 1:pooledHeight:i 2:spatialScale:f 3:samplingRatio:i 4:aligned:b",
    "Scale": "58 0:channels:i 1:scaleData:[f 2:biasData:[f",
    "Slice": "61 0:axis:i 1:slicePoints:[i 2:sourceType:b",
    "StridedSlice": "65 2:begin:i 3:end:i 4:ellipsis:i 5:newAxis:i 6:shrink:i",
    "Convert": "66 0:source:b 1:dest:b",
    "UnaryOp": "70 0:opType:i",
    "RNN": "72 0:numUnits:i 1:isBidirectional:b 2:linearBeforeReset:b 3:keepAllOutputs:b",
    "BatchMatMul": "73 0:adjX:b 1:adjY:b",
    "Int8": "74 0:weight:[b 1:bias:[i 2:scale:[f 3:tensorScale:[f 6:zeroPoint:b 8:clampMin:b "
    "9:clampMax:b",
    "DepthSpace": "75 0:blockSize:i 1:mode:b",
    "EltwiseInt8": "76 0:type:b 1:first:Int8 2:second:Int8 3:result:Int8",
    "ELU": "81 0:alpha:f",
    "OneHot": "83 1:axis:i",
    "Pad": "84 0:mode:b",
    "While": "85 0:condition:s 1:body:s 2:inputs:[Names 3:outputs:[s 4:updates:[Names",
    "If": "86 0:then:s 1:otherwise:s 2:inputs:[Names 3:outputs:[Names",
    "LayerNorm": "88 0:axis:[i 1:epsilon:f 2:gamma:[f 3:beta:[f 4:group:i 6:useRMSNorm:b",
}

# An op's type, and the table of its parameters.
OPS = {
    "ArgMax": (2, "ArgMax"),
    "BinaryOp": (7, "BinaryOp"),
    "Cast": (9, "Cast"),
    "Concat": (10, "Axis"),
    "Const": (11, "Blob"),
    "Convolution": (12, "Conv"),
    "ConvolutionDepthwise": (13, "Conv"),
    "Deconvolution": (17, "Conv"),
    "DeconvolutionDepthwise": (18, "Conv"),
    "DetectionOutput": (20, None),
    "Eltwise": (22, "Eltwise"),
    "ExpandDims": (26, "ExpandDims"),
    "Flatten": (28, "Flatten"),
    "GatherV2": (31, None),
    "Input": (34, "Input"),
    "Interp": (35, "Interp"),
    "LRN": (37, "LRN"),
    "MatMul": (39, "MatMul"),
    "NonMaxSuppressionV2": (42, None),
    "Pack": (44, "Pack"),
    "Padding": (45, "Pad"),
    "Permute": (46, "Permute"),
    "Pooling": (47, "Pool"),
    "PReLU": (49, "PRelu"),
    "Reduction": (68, "Reduction"),
    "Reshape": (73, "Reshape"),
    "Scale": (77, "Scale"),
    "Shape": (80, None),
    "Slice": (83, "Slice"),
    "SliceTf": (84, None),
    "StridedSlice": (91, "StridedSlice"),
    "Threshold": (97, "ELU"),
    "UnaryOp": (101, "UnaryOp"),
    "Unpack": (102, "Axis"),
    "RNNSequenceGRU": (105, "RNN"),
    "BatchMatMul": (106, "BatchMatMul"),
    "DepthToSpace": (109, "DepthSpace"),
    "SpaceToDepth": (110, "DepthSpace"),
    "ScatterNd": (118, None),
    "OneHot": (119, "OneHot"),
    "ConvertTensor": (129, "Convert"),
    "Reverse": (142, None),
    "ROIAlign": (143, "Roi"),
    "Plugin": (256, "Plugin"),
    "ConvInt8": (513, "Conv"),
    "Int8ToFloat": (514, "Int8"),
    "DepthwiseConvInt8": (515, "Conv"),
    "FloatToInt8": (517, "Int8"),
    "EltwiseInt8": (518, "EltwiseInt8"),
    "While": (600, "While"),
    "If": (601, "If"),
    "LayerNorm": (603, "LayerNorm"),
    "Unknown": (9999, None),
}


def _align(out, size, before=0):
    out += bytes(-(len(out) + before) % size)


def _point(out, at, kind, value):
    """Appends a string, list or table, and has the offset at `at` lead to it."""
    _align(out, 8, 4)
    target = len(out)
    if kind == "s":
        out += struct.pack("<I", len(value.encode())) + value.encode() + b"\0"
    elif kind[0] != "[":
        target = _table(out, *(value if kind == "?" else (kind, value)))
    elif len(kind) == 2 and kind != "[s":
        items = np.asarray(value).astype(kind[1]).ravel()
        out += struct.pack("<I", len(items)) + items.tobytes()
    else:
        out += struct.pack("<I", len(value)) + bytes(4 * len(value))
        for i, item in enumerate(value):
            _point(out, target + 4 + 4 * i, kind[1:], item)
    struct.pack_into("<I", out, at, target - at)


def _table(out, name, values):
    fields = {
        own: (int(slot), kind)
        for slot, own, kind in (f.split(":") for f in TABLES[name].split()[1:])
    }
    given = [(*fields[own], value) for own, value in values.items() if value is not None]
    offsets = [0] * (1 + max((slot for slot, _, _ in given), default=-1))
    for place, (slot, _, _) in enumerate(given, 1):
        offsets[slot] = 4 * place
    vtable = len(out)
    out += struct.pack(f"<{2 + len(offsets)}H", 4 + 2 * len(offsets), 4 + 4 * len(given), *offsets)
    _align(out, 4)
    table = len(out)
    out += struct.pack("<i", table - vtable) + bytes(4 * len(given))
    for slot, kind, value in given:
        if len(kind) == 1 and kind not in "s?":
            struct.pack_into(f"<{kind}", out, table + offsets[slot], value)
        else:
            _point(out, table + offsets[slot], kind, value)
    return table


class Net:
    """A graph under construction. Its methods take and give the numbers of tensors."""

    def __init__(self):
        self.tensors, self.ops, self.feed, self.fields = [], [], {}, {}

    def op(self, kind, *operands, count=1, into=None, name=None, op_format=None, **params):
        """An array among the operands becomes a Const. With a `count`, gives a list."""
        operands = [self.const(x) if isinstance(x, np.ndarray) else x for x in operands]
        number, table = OPS[kind]
        name = name or f"{kind}_{len(self.ops)}"
        outputs = [into] if into is not None else [len(self.tensors) + i for i in range(count)]
        self.tensors += [f"{name}:{i}" if i else name for i in range(count * (into is None))]
        op = {
            "inputs": operands,
            "name": name,
            "outputs": outputs,
            "type": number,
            "format": op_format,
        }
        if table:
            op |= {"tag": int(TABLES[table].split()[0]), "params": (table, params)}
        self.ops.append(op)
        return outputs[0] if count == 1 else outputs

    def input(self, x, layout=NCHW, name=None):
        index = self.op(
            "Input", name=name, dims=x.shape, type=DATA_TYPES[x.dtype.name], format=layout
        )
        self.feed[self.tensors[index]] = x
        return index

    def const(self, x, layout=NCHW):
        data = {x.dtype.name: x}
        return self.op("Const", dims=x.shape, type=DATA_TYPES[x.dtype.name], format=layout, **data)

    def as_subgraph(self, name, *outputs):
        inputs = [self.tensors.index(own) for own in self.feed]
        return {
            "name": name,
            "inputs": inputs,
            "outputs": outputs,
            "tensors": self.tensors,
            "ops": self.ops,
        }

    def to_bytes(self):
        out = bytearray(4)
        _point(out, 0, "Net", {"ops": self.ops, "tensors": self.tensors} | self.fields)
        return bytes(out)
