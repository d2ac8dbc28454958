"""The ops of the `tensortap` domain, against NumPy. The tiles are made from docs/ops.md alone."""

import numpy as np
import pytest

from tests.cases.kit import Case, f32, normal
from tests.e2e.bundle import ISAS, saved
from tests.e2e.program import ONLY_NPU, release, tensortap

OWN = [("tensortap", 1)]
FORMATS = ["F32", "F16", "Q8_0", "Q4_0"]


def tiled(cells):
    """Takes an array whose first axis is the matrix's rows."""
    padded = np.pad(cells, [(0, -len(cells) % 16)] + [(0, 0)] * (cells.ndim - 1))
    return np.ascontiguousarray(np.moveaxis(padded.reshape(-1, 16, *cells.shape[1:]), 1, -1))


def matrix(kind, rows, columns):
    """Random weights as reals, and as tiles. Blocks use every code, and scales of both signs."""
    if kind in ("F32", "F16"):
        weights = normal(rows, columns).astype("f4" if kind == "F32" else "f2")
        return weights.astype("f8"), tiled(weights)
    limit = 128 if kind == "Q8_0" else 8
    codes = np.random.default_rng(rows).integers(-limit, limit, (rows, columns // 32, 32))
    scales = f32((normal(rows, columns // 32, 1) / limit).astype("f2"))
    if kind == "Q8_0":
        packed = codes.astype("i1")
    else:
        pairs = (codes + 8).astype("u1").reshape(rows, -1, 4, 2, 4)
        packed = (pairs[..., 0, :] | pairs[..., 1, :] << 4).reshape(rows, -1, 16)
    words = np.concatenate([scales.view("<u4"), packed.view("<u4")], axis=-1)
    return (codes * scales.astype("f8")).reshape(rows, columns), tiled(words)


def product(kind, x, rows):
    weights, tiles = matrix(kind, rows, x.shape[-1])
    node = f"y = tensortap.TiledMatMul <N = {rows}> (x, w)"
    case = Case(f"(float{list(x.shape)} x) => (y) {{{node}}}", 24, domains=OWN, w=tiles)
    return case.call({"x": x}, f32(x @ weights.T))


def activations(shape):
    """Rounding these to 8 bits in blocks of 32 loses nothing."""
    codes = np.random.default_rng(1).integers(-127, 128, (np.prod(shape) // 32, 32))
    codes[:, 5] = 127
    return f32(codes * 2.0 ** np.round(normal(len(codes), 1))).reshape(shape)


SIZES = [((1, 32), 1), ((1, 576), 15), ((2, 3, 64), 16), ((13, 96), 17), ((70, 1568), 83)]


@pytest.mark.parametrize("kind", FORMATS)
def test_tiled_products(kind, write):
    folders = [write(product(kind, activations(shape), rows)) for shape, rows in SIZES]
    tensortap("test", *folders, "--backend", "reference", "--max-error", 1e-6)
    for isa in ISAS:
        tensortap("test", *folders, "--isa", isa, "--max-error", 1e-5)
    assert saved(folders[-1], 1, []) == saved(folders[-1], 2, [])
    profile = release.json("bench", folders[-1], "--runs", 1, "--profile")["profile"]
    assert "reference" not in {row["kernel"] for row in profile}


@pytest.mark.parametrize("kind", FORMATS)
def test_every_weight_reaches_the_npu(kind, write):
    """The product with an identity is the matrix, so a code of -8 read as -7 would be 12% off."""
    case = product(kind, f32(np.eye(64)), 40)
    tensortap("test", write(case), *ONLY_NPU, "--max-error", 2e-3)


def test_the_npu_keeps_blocks_of_four_bits(write, tmp_path):
    def compiled_bytes(kind):
        file = tmp_path / f"{kind}.onnx"
        release("compile", write(product(kind, normal(8, 512), 512)), "-o", file)
        return file.stat().st_size

    assert compiled_bytes("Q4_0") < compiled_bytes("F16") / 2


@pytest.mark.parametrize(
    ("rows", "tiles", "words"),
    [
        (17, np.zeros((1, 32, 16), "f4"), "not a tiled matrix of 17 rows"),
        (0, np.zeros((1, 32, 16), "f4"), "not a tiled matrix of 0 rows"),
        (16, np.zeros((1, 1, 7, 16), "u4"), "not a tiled matrix"),
        (16, np.zeros((32, 16), "f4"), "not a tiled matrix"),
        (16, np.zeros((1, 33, 16), "f4"), "'x'"),
    ],
)
def test_other_weights_are_refused(rows, tiles, words, write):
    node = f"y = tensortap.TiledMatMul <N = {rows}> (x, w)"
    case = Case(f"(float[2, 32] x) => (y) {{{node}}}", 24, domains=OWN, w=tiles)
    tensortap.refuses("run", write(case) / "model.onnx", saying=["TiledMatMul_y", words])


@pytest.mark.parametrize("divides", [False, True])
def test_rotary_tables(divides, write):
    positions = np.array([[0, 1, 77], [4096, 100_000, 3]], np.int32)
    frequencies, divisors = f32(1e4 ** -np.linspace(0, 1, 5)), f32([1, 2, 3, 8, 8])
    node = f"c, s = tensortap.RotaryTables <scale = 1.5> (p, f{', d' * divides})"
    case = Case(f"(int32[2, 3] p) => (c, s) {{{node}}}", 24, domains=OWN, f=frequencies, d=divisors)
    angles = positions[..., None] * (frequencies.astype("f8") / (divisors if divides else 1))
    case.call({"p": positions}, f32(1.5 * np.cos(angles)), f32(1.5 * np.sin(angles)))
    tensortap("test", write(case), "--max-error", 1e-6)
