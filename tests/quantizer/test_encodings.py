"""AIMET's files of encodings, in each of their formats."""

import json

import numpy as np
import pytest

from tests.cases.kit import Case, f32, normal
from tests.e2e.program import tensortap

W, V = normal(4, 3, 1, 1), normal(16, 6)
STEPS = abs(W).max((1, 2, 3)).astype("f8") / 127
CHANNELS = abs(V).max(0).astype("f8") / 7 / 16
MULTIPLES = np.ceil(abs(V).reshape(2, 8, 6).max(1) / 7 / CHANNELS - 1e-6).astype(int)
BLOCKS = MULTIPLES * CHANNELS
ACTIVATIONS = {"x": (1 / 32, 120, 8), "r": (1 / 128, 0, 8), "y": (1 / 4096, 30000, 16)}


def rounded(x, step, zero, bits):
    return (np.clip(np.round(x / f32(step)) + zero, 0, 2**bits - 1) - zero) * f32(step)


@pytest.fixture
def folder(write):
    text = """(float[1,3,2,2] x) => (y) {
        c = Conv(x, w) r = Relu(c) flat = Flatten(r) y = MatMul(flat, v)
    }"""
    x = normal(1, 3, 2, 2)
    w = rounded(W[..., 0, 0], STEPS[:, None], 128, 8)
    r = np.einsum("oc,chw->ohw", w, rounded(x[0], *ACTIVATIONS["x"]))
    y = rounded(r, *ACTIVATIONS["r"]).reshape(1, 16) @ rounded(V, BLOCKS.repeat(8, 0), 8, 4)
    return write(Case(text, w=W, v=V).call({"x": x}, f32(rounded(y, *ACTIVATIONS["y"]))))


def version_0():
    def entries(scales, zero, bits):
        return [{"bitwidth": bits, "dtype": "int", "scale": s, "offset": -zero} for s in scales]

    return {
        "version": "0.6.1",
        "activation_encodings": {k: entries([s], z, b) for k, (s, z, b) in ACTIVATIONS.items()}
        | {"c": [{"bitwidth": 16, "dtype": "float"}]},
        "param_encodings": {"w": entries(STEPS, 128, 8), "v": entries(BLOCKS.T.ravel(), 8, 4)},
    }


def version_1(**blocks):
    def entry(name, scales, zero, bits, kind="PER_TENSOR", **more):
        ranges = {"scale": list(scales), "offset": [-float(zero)] * len(scales)}
        return {"name": name, "dtype": "INT", "bw": bits, "enc_type": kind, **ranges, **more}

    v = entry("v", BLOCKS.T.ravel(), 8, 4, "PER_BLOCK", block_size=8)
    if blocks:
        v = entry("v", CHANNELS, 128, 8, "LPBQ", block_size=8, compressed_bw=4, **blocks)
    return {
        "version": "1.0.0",
        "activation_encodings": [entry(k, [s], z, b) for k, (s, z, b) in ACTIVATIONS.items()],
        "param_encodings": [entry("w", STEPS, 128, 8, "PER_CHANNEL"), v],
    }


def version_2(**blocks):
    return {
        "version": "2.0.0",
        "encodings": [
            {"name": name, "output_dtype": f"uint{bits}", "y_scale": step, "y_zero_point": zero}
            for name, (step, zero, bits) in ACTIVATIONS.items()
        ]
        + [
            {"name": "w", "output_dtype": "int8", "y_scale": list(STEPS), "axis": 0},
            {"name": "v", "output_dtype": "int4", "axis": 0, "block_size": 8, **blocks},
        ],
    }


FORMATS = {
    "0.6.1": version_0(),
    "1.0.0": version_1(),
    "1.0.0-lpbq": version_1(per_block_int_scale=MULTIPLES.T.ravel().tolist()),
    "2.0.0": version_2(y_scale=BLOCKS.tolist()),
    "2.0.0-lpbq": version_2(
        per_block_int_scale=MULTIPLES.tolist(), per_channel_float_scale=[list(CHANNELS)]
    ),
    "2.1.0": version_2(y_scale={"x": MULTIPLES.tolist(), "x_scale": list(CHANNELS), "axis": 1}),
}


@pytest.mark.parametrize("name", FORMATS)
def test_each_format(name, folder):
    (folder / "ranges").write_text("\ufeff" + json.dumps(FORMATS[name]))
    tensortap("quantize", folder, "--encodings", folder / "ranges", "-o", folder / "made")
    (folder / "made").replace(folder / "model.onnx")
    tensortap("test", folder, "--atol", 3e-4)
    tensortap("test", folder, "--no-fallback", "--max-error", 2e-2)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"name": "r"', '"name": "other"', ["no tensor 'other'"]),
        ('"1.0.0"', '"3.0.0"', ["'3.0.0'", "0.6.1"]),
        ('"bw": 16', '"bw": 12', ["'y'", "12 bits"]),
        ("[0.03125]", "[0]", ["'x'", "scale is 0"]),
        ("[0.03125]", '["0.1"]', ["'x'", "'scale'", "numbers"]),
        ("[-120.0]", "[120]", ["'x'", "zero point, -120"]),
        ('"block_size": 8', '"block_size": 4', ["'v'", "12 scales"]),
        ("_encodings", "_ranges", ["names no tensor"]),
    ],
)
def test_bad_files(old, new, words, folder):
    (folder / "ranges").write_text(json.dumps(version_1()).replace(old, new))
    flags = ["--encodings", folder / "ranges", "-o", folder / "made"]
    tensortap.refuses("quantize", folder, *flags, saying=["ranges", *words])
    assert not (folder / "made").exists()
