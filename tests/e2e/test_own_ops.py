"""The ops of the `tensortap` domain, against NumPy. The tiles are made from docs/ops.md alone."""

import gguf
import numpy as np
import pytest
from ml_dtypes import bfloat16

from tests.cases.kit import Case, f32, normal
from tests.e2e.bundle import ISAS, saved
from tests.e2e.program import ONLY_NPU, release, tensortap

OWN = [("tensortap", 1)]
UNITS = ["Q4_1", "Q5_0", "Q5_1", "Q4_K", "Q5_K", "Q6_K", "IQ4_NL"]
LEVELS = np.array([-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113])
FORMATS = ["F32", "F16", "BF16", "Q8_0", "Q4_0"]


def tiled(cells):
    """Takes an array whose first axis is the matrix's rows."""
    padded = np.pad(cells, [(0, -len(cells) % 16)] + [(0, 0)] * (cells.ndim - 1))
    return np.ascontiguousarray(np.moveaxis(padded.reshape(-1, 16, *cells.shape[1:]), 1, -1))


def units(kind, rows, columns):
    """Written from docs/ops.md alone. Some multiples are 0."""
    random, bits, blocks = (
        np.random.default_rng(rows),
        int(kind.lstrip("IQ")[0]),
        8 if "K" in kind else 1,
    )
    shape = (rows, columns // 32 // blocks)
    codes = random.integers(0, 2**bits, (*shape, blocks, 8, 4))
    scale, least = (f32(normal(*shape, 1, seed=s).astype("f2")) / 512 for s in (0, 1))
    multiples = random.integers(0, 256 if bits == 6 else 64, (*shape, 16)).astype("u1")
    header = [scale] if kind in ("Q5_0", "Q6_K", "IQ4_NL") else [scale, least]
    header += [multiples] * (blocks > 1)
    if kind == "Q6_K":
        scale, least = scale * (f32(multiples) - 128), -32 * scale * (f32(multiples) - 128)
    elif blocks > 1:
        scale, least = scale * multiples[..., :8], least * multiples[..., 8:]
    elif kind == "Q5_0":
        least = -16 * scale
    reals = codes.reshape(*scale.shape, -1) * scale[..., None].astype("f8") + least[..., None]
    if kind == "IQ4_NL":
        reals = LEVELS[codes] * scale[..., None, None].astype("f8")
    words = [codes[..., ::2, :] & 15 | (codes[..., 1::2, :] & 15) << 4]
    if bits > 4:
        high = (codes >> 4).reshape(*shape, blocks, bits - 4, -1, 4)
        words.append((high << np.arange(0, 8, bits - 4)[:, None]).sum(-2))
    packed = np.concatenate(words, -2).astype("u1").reshape(*shape, -1)
    cells = np.concatenate([part.view("<u4") for part in (*header, packed)], -1)
    cells = cells.view("<i4" if kind in ("Q4_1", "IQ4_NL") else "<u4")
    return reals.reshape(rows, columns), tiled(cells)


def matrix(kind, rows, columns):
    """Random weights as reals, and as tiles. Blocks use every code, and scales of both signs."""
    if kind in UNITS:
        return units(kind, rows, columns)
    if floats := {"F32": "f4", "F16": "f2", "BF16": bfloat16}.get(kind):
        weights = normal(rows, columns).astype(floats)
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


@pytest.mark.parametrize("kind", FORMATS + UNITS)
def test_tiled_products(kind, write):
    sizes = [((1, 256), 1), ((2, 3, 512), 17), ((21, 768), 83)] if kind in UNITS else SIZES
    folders = [write(product(kind, activations(shape), rows)) for shape, rows in sizes]
    tensortap("test", *folders, "--no-fusion", "--max-error", 1e-5)
    tensortap("test", *folders, "--backend", "reference", "--max-error", 1e-6)
    for isa in ISAS:
        tensortap("test", *folders, "--isa", isa, "--max-error", 1e-5)
    assert saved(folders[-1], 1, []) == saved(folders[-1], 2, [])
    profile = release.json("bench", folders[-1], "--runs", 1, "--profile")["profile"]
    assert "reference" not in {row["kernel"] for row in profile}


@pytest.mark.parametrize("kind", FORMATS + UNITS)
def test_every_weight_reaches_the_npu(kind, write):
    """The product with an identity is the matrix, so a code of -8 read as -7 would be 12% off."""
    case = product(kind, f32(np.eye(256)), 40)
    tensortap("test", write(case), *ONLY_NPU, "--max-error", 2e-3)


@pytest.mark.parametrize(
    ("kind", "bits"), [("Q4_0", 5), ("Q4_K", 5.5), ("Q8_0", 9), ("Q5_K", 9.5), ("Q6_K", 9.5)]
)
def test_the_npu_keeps_blocks(kind, bits, write, tmp_path):
    release("compile", write(product(kind, normal(8, 2048), 2048)), "-o", tmp_path / "compiled")
    print(f"{kind}: {8 * (tmp_path / 'compiled').stat().st_size / 2048**2:.2f} bits a weight")
    assert 8 * (tmp_path / "compiled").stat().st_size <= bits * 2048**2


def test_contexts_are_cut_by_what_blocks_take_on_the_npu(write, tmp_path):
    """The tiles of both layers fit in 1 MB, but the NPU holds these codes of 4 bits in 8."""
    nodes = (f"x{i + 1} = tensortap.TiledMatMul <N = 768> (x{i}, w{i})" for i in range(2))
    tiles = matrix("IQ4_NL", 768, 768)[1]
    text = f"(float[2,768] x0) => (x2) {{{' '.join(nodes)}}}"
    model = write(Case(text, 24, domains=OWN, w0=tiles, w1=tiles)) / "model.onnx"
    assert 2 * tiles.nbytes < 2**20
    report = release.json("compile", model, "--max-context-mb", 1, "-o", tmp_path / "compiled")
    assert report["compiled"]["graphs"] == 2


@pytest.mark.parametrize(
    ("rows", "tiles", "words"),
    [
        (17, np.zeros((1, 32, 16), "f4"), "not a tiled matrix of 17 rows"),
        (0, np.zeros((1, 32, 16), "f4"), "not a tiled matrix of 0 rows"),
        (16, np.zeros((1, 1, 8, 16), "u4"), "not a tiled matrix"),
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


@pytest.mark.parametrize("bits", [4, 8])
def test_blocks_are_rounded_as_in_gguf(bits, write):
    x = normal(3, 5, 96) * f32(10.0 ** np.arange(-3, 2))[:, None]
    x[0, 0, :32], x[1, 2, :2] = 0, [7, -7]
    node = f"y = tensortap.QuantizeBlocks <bits = {bits}> (x)"
    case = Case(f"(float[3,5,96] x) => (uint8[3,5,?] y) {{ {node} }}", domains=OWN)
    wanted = gguf.quantize(x, gguf.GGMLQuantizationType[f"Q{bits}_0"])
    tensortap("test", write(case.call({"x": x}, wanted)))


def test_ties_of_8_bit_blocks_go_as_in_ggmls_kernels(write):
    """Half of a block's extreme is a tie, which the last bit of the inverse scale decides."""
    extremes = f32(np.arange(1, 255))[:, None]
    x = f32(np.hstack([extremes, extremes / 2, np.minimum(extremes, np.arange(30) + 0.5)]))
    codes = np.rint(x * (127 / extremes)).astype("i1").view("u1")
    wanted = np.hstack([(extremes / 127).astype("f2").view("u1"), codes])
    node = "y = tensortap.QuantizeBlocks <bits = 8> (x)"
    case = Case(f"(float[254,32] x) => (uint8[254,34] y) {{ {node} }}", domains=OWN)
    assert (wanted != gguf.quantize(x, gguf.GGMLQuantizationType.Q8_0)).any()
    tensortap("test", write(case.call({"x": x}, wanted)))
