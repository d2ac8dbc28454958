"""Builds small networks around one suspect node. ONNX Runtime on the CPU gives the answers."""

import numpy as np

from tests.cases.graphs.quantisation import qdq
from tests.cases.kit import f32, i64, peer_case

WIDTH = 32


class Net:
    """Appends nodes one by one. Node `Op_tN` writes tensor `tN`."""

    def __init__(self, opset=19):
        self.opset = opset
        self.random = np.random.default_rng(0)
        self.lines, self.inputs, self.constants, self.node_names = [], {}, {}, {}

    def normal(self, *shape, scale=1.0):
        return f32(self.random.standard_normal(shape) * scale)

    def input(self, value):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = value
        return name

    def op(self, op_type, *operands, attributes=""):
        """Operands are tensor names; anything else becomes an initializer."""
        names = [x if isinstance(x, str) else self._constant(x) for x in operands]
        result = f"t{len(self.node_names)}"
        attributes = attributes and f"<{attributes}>"
        arguments = ", ".join(f'"{name}"' for name in names)
        self.lines.append(f"{result} = {op_type} {attributes} ({arguments})")
        self.node_names[result] = f"{op_type}_{result}"
        return result

    def _constant(self, value):
        name = f"c{len(self.constants)}"
        self.constants[name] = f32(value) if isinstance(value, float) else value
        return name

    def dense(self, x, gain=1.0, rows=WIDTH, columns=WIDTH):
        return self.op("MatMul", x, self.normal(rows, columns, scale=gain / rows**0.5))

    def conv(self, x):
        return self.op(
            "Conv",
            x,
            self.normal(4, 4, 3, 3, scale=0.2),
            self.normal(4, scale=0.1),
            attributes="pads = [1,1,1,1]",
        )

    def token_stem(self, gain=1.0, tokens=16):
        """Four healthy nodes giving [1,tokens,WIDTH] with a spread near `gain`."""
        x = self.dense(self.input(self.normal(1, tokens, WIDTH)))
        return self.dense(
            self.op("Relu", self.op("Add", x, self.normal(WIDTH, scale=0.1))), gain * 1.4
        )

    def token_head(self, x, rows=WIDTH):
        return self.dense(self.op("Relu", self.dense(x, rows=rows)))

    def image_stem(self, size=8):
        x = self.conv(self.input(self.normal(1, 4, size, size)))
        return self.conv(self.op("Relu", self.conv(self.op("Relu", x))))

    def image_head(self, x):
        return self.conv(self.op("Relu", self.conv(x)))

    def quantised(self, x, scale, zero_point, dtype="uint8"):
        self.lines.append(qdq(x, f"{x}_dq{len(self.lines)}", scale, zero_point, dtype))
        return f"{x}_dq{len(self.lines) - 1}"

    def dequantised(self, value, scale, dtype=np.int8):
        return self.op(
            "DequantizeLinear", np.round(value / scale).astype(dtype), f32(scale), dtype(0)
        )

    def quantised_conv(self, x, gain=0.2):
        w = self.dequantised(self.normal(4, 4, 3, 3, scale=gain).clip(-0.6, 0.6), 0.005)
        return self.op("Conv", x, w, attributes="pads = [1,1,1,1]")

    def finish(self, *outputs, culprit=None, kind=None, symptom=None):
        body = "\n".join(self.lines)
        case = peer_case(body, self.inputs, ", ".join(outputs), self.opset, **self.constants)
        truth = {"culprit": self.node_names.get(culprit), "kind": kind}
        if symptom:
            truth["symptom"] = self.node_names[symptom]
        return case.attach("truth.json", truth)


def image_fault(op_type, *operands, attributes, size=8):
    n = Net()
    bad = n.op(op_type, n.image_stem(size), *operands, attributes=attributes)
    return n.finish(n.image_head(bad), culprit=bad, kind="wrong-op")


def rms_chain(gain, epsilon, kind):
    n = Net()
    x = n.token_stem(gain)
    bad = n.op("Mul", x, x)
    mean = n.op("ReduceMean", bad, i64([-1]))
    unit = n.op("Div", x, n.op("Sqrt", n.op("Add", mean, epsilon)))
    return n.finish(n.token_head(unit), culprit=bad, kind=kind)


def fine(n, x):
    return n.quantised(x, 1 / 4096, 32768, "uint16")


def fine_dense(n, x, times):
    for _ in range(times):
        x = fine(n, n.op("MatMul", x, n.dequantised(n.normal(WIDTH, WIDTH, scale=0.15), 0.005)))
    return x
