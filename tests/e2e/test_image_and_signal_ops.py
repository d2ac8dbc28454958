"""Seeded sweeps of the image and signal ops, against ONNX Runtime or NumPy, and their refusals."""

import random

import numpy as np
import pytest

from tests.cases.kit import Case, f32, i64, normal, peer_case
from tests.e2e.program import tensortap

MAPPINGS = [
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def image(chance, rank=2, least=1):
    return normal(2, 3, *(chance.randint(least, 12) for _ in range(rank)))


def resize(chance):
    x = image(chance, least=4)
    mode = chance.choice(["nearest", "nearest", "linear", "cubic"])
    mapping = chance.choice(MAPPINGS)
    attributes = f'mode = "{mode}", coordinate_transformation_mode = "{mapping}"'
    if mode == "nearest":
        attributes += f', nearest_mode = "{chance.choice(ROUNDINGS)}"'
    else:
        antialias = chance.randint(0, 1)
        exclude = chance.randint(0, 1) if antialias or mode == "cubic" else 0
        attributes += f", antialias = {antialias}, exclude_outside = {exclude}"
    if chance.randint(0, 1):
        scales = f32([1, 1, *chance.choices([0.3, 0.5, 0.7, 1.3, 2, 3], k=2)])
        return peer_case(f'y = Resize <{attributes}> (x, "", s)', {"x": x}, opset=19, s=scales)
    policy = chance.choice(["stretch", "stretch", "not_larger", "not_smaller"])
    attributes += f', axes = [2, 3], keep_aspect_ratio_policy = "{policy}"'
    sizes = i64([chance.randint(2, 20) for _ in range(2)])
    return peer_case(f'y = Resize <{attributes}> (x, "", "", s)', {"x": x}, opset=19, s=sizes)


def nearest_ties(chance):
    """Long axes, where many sources lie within rounding of a pixel's centre or edge."""
    node = f"""y = Resize <coordinate_transformation_mode = "{chance.choice(MAPPINGS)}",
        nearest_mode = "{chance.choice(ROUNDINGS)}"> (x, "", "", sizes)"""
    x = normal(*chance.choices([3, 7, 14, 18, 19], k=2))
    sizes = i64(chance.choices([2, 11, 19, 21, 31, 38, 39], k=2))
    return peer_case(node, {"x": x}, opset=19, sizes=sizes)


def crop_and_resize(chance):
    mode = chance.choice(["nearest", "linear", "cubic"])
    node = f"""y = Resize <mode = "{mode}", extrapolation_value = 7.0,
        coordinate_transformation_mode = "tf_crop_and_resize"> (x, roi, "", sizes)"""
    top, left, bottom, right = (chance.uniform(-0.3, 1.3) for _ in range(4))
    inputs = {"x": image(chance, least=7), "roi": f32([0, 0, top, left, 1, 1, bottom, right])}
    return peer_case(node, inputs, sizes=i64([2, 3, chance.randint(1, 6), chance.randint(13, 16)]))


def grid_sample(chance):
    rank = chance.choice([2, 2, 3])
    mode = chance.choice(["nearest", "linear", "cubic"][: 5 - rank])
    padding = chance.choice(["zeros", "border", "reflection"])
    attributes = (
        f'mode = "{mode}", padding_mode = "{padding}", align_corners = {chance.randint(0, 1)}'
    )
    grid = normal(2, *[4] * rank, rank, seed=chance.randrange(99)) * 1.5
    inputs = {"x": image(chance, rank, least=2), "grid": grid}
    return peer_case(f"y = GridSample <{attributes}> (x, grid)", inputs, opset=20)


def affine_grid(chance):
    rank = chance.choice([2, 3])
    node = f"y = AffineGrid <align_corners = {chance.randint(0, 1)}> (theta, size)"
    size = i64([2, 3, *(chance.randint(1, 4) for _ in range(rank))])
    return peer_case(node, {"theta": normal(2, rank, rank + 1)}, opset=20, size=size)


def boxes(chance, count):
    starts = f32([[chance.uniform(-4, 12) for _ in range(2)] for _ in range(count)])
    sizes = f32([[chance.uniform(0, 12) for _ in range(2)] for _ in range(count)])
    return np.hstack([starts, starts + sizes])


def roi_align(chance):
    mapping = chance.choice(["half_pixel", "output_half_pixel"])
    node = f"""y = RoiAlign <mode = "{chance.choice(["avg", "max"])}", output_height = 2,
        output_width = 3, sampling_ratio = {chance.randint(0, 2)}, spatial_scale = 0.75,
        coordinate_transformation_mode = "{mapping}"> (x, regions, images)"""
    inputs = {"x": image(chance), "regions": boxes(chance, 4), "images": i64([1, 0, 0, 1])}
    return peer_case(node, inputs)


def max_roi_pool(chance):
    regions = np.hstack([f32([[1], [0], [0], [1]]), boxes(chance, 4)])
    node = "y = MaxRoiPool <pooled_shape = [3, 2], spatial_scale = 0.75> (x, regions)"
    return peer_case(node, {"x": image(chance), "regions": regions})


def suppression(chance):
    count = chance.choice([1, 7, 40])
    node = f"""y = NonMaxSuppression <center_point_box = {chance.randint(0, 1)}>
        (boxes, scores, most, overlap{chance.choice(["", ", least"])})"""
    inputs = {
        "boxes": boxes(chance, 2 * count).reshape(2, count, 4),
        "scores": normal(2, 3, count).round(1),  # with ties
    }
    most = i64([chance.choice([0, 3, 2**63 - 1])])
    return peer_case(node, inputs, most=most, overlap=f32([chance.random()]), least=f32([0.5]))


def col2im(chance):
    stride, dilation, pad = chance.randint(1, 3), chance.randint(1, 2), chance.randint(0, 2)
    blocks = ((7 + pad - 2 * dilation - 1) // stride + 1) * 4
    node = f"""y = Col2Im <strides = [{stride}, 1], dilations = [{dilation}, 1],
        pads = [{pad}, 0, 0, 0]> (x, size, block)"""
    inputs = {"x": normal(2, 18, blocks)}
    return peer_case(node, inputs, opset=18, size=i64([7, 5]), block=i64([3, 2]))


def det(chance):
    size = chance.randint(1, 7)
    return peer_case("y = Det(x)", {"x": normal(3, size, size)})


def mel_weights(chance):
    return peer_case(
        "y = MelWeightMatrix(bands, length, rate, low, high)",
        {"low": f32(chance.choice([0, 20, 125])), "high": f32(chance.choice([3800, 8000]))},
        bands=i64(chance.choice([5, 40, 80])),
        length=i64(chance.choice([64, 400, 512])),
        rate=i64(16000),
    )


def as_parts(numbers):
    return np.stack([numbers.real, numbers.imag], -1)


def dft(chance):
    inverse, onesided, axis = (chance.randint(0, 1) for _ in range(3))
    length = chance.choice([1, 2, 7, 16, 30, 97, 1000])
    x = normal(9, 20, 3).astype(float)
    if inverse or not onesided:
        x = x + 1j * normal(9, 20, 3, seed=1)
    transform = [[np.fft.fft, np.fft.rfft], [np.fft.ifft, np.fft.irfft]][inverse][onesided]
    y = transform(x, length, axis)
    x, y = (as_parts(a) if np.iscomplexobj(a) else a[..., None] for a in (x, y))
    node = f"y = DFT <inverse = {inverse}, onesided = {onesided}> (x, length, axis)"
    case = Case(f"(double[] x) => (double[] y) {{ {node} }}", 20, length=length, axis=axis)
    return case.call({"x": x}, y)


def stft(chance):
    length, step = chance.choice([8, 25, 60]), chance.randint(1, 30)
    x, window = normal(2, 60).astype(float), normal(length).astype(float)
    y = np.fft.rfft(np.lib.stride_tricks.sliding_window_view(x, length, 1)[:, ::step] * window)
    text = "(double[] x) => (double[] y) { y = STFT(x, step, window) }"
    case = Case(text, step=step, window=window)
    return case.call({"x": x}, as_parts(y)).call({"x": x[..., None]}, as_parts(y))


SWEEPS = [
    resize,
    nearest_ties,
    crop_and_resize,
    grid_sample,
    affine_grid,
    roi_align,
    max_roi_pool,
    suppression,
    col2im,
    det,
    mel_weights,
    dft,
    stft,
]


@pytest.mark.parametrize("make", SWEEPS)
def test_sweep(make, write):
    chance = random.Random(make.__name__)
    folders = [write(make(chance)) for _ in range(200 if make in (resize, nearest_ties) else 30)]
    for backend in ("reference", "cpu"):
        tensortap("test", *folders, "--backend", backend, "--atol", 1e-5)


@pytest.mark.parametrize(
    ("text", "x", "y"),
    [
        (
            '(int64[2] x) => (int64[4] y) { y = Resize(x, "", two) }',
            [2**62 + 1, 3],
            [2**62 + 1] * 2 + [3] * 2,
        ),
        (
            '(uint8[2] x) => (uint8[4] y) { y = Resize <mode = "cubic"> (x, "", two) }',
            [0, 255],
            [0, 58, 197, 255],
        ),
        ('(float[0] x) => (float[0] y) { y = Resize(x, "", two) }', [], []),
        ("(float[0] x) => (float[3] y) { y = CenterCropPad(x, three) }", [], [0, 0, 0]),
        ("(float[0,0] x) => (float y) { y = Det(x) }", [], 1),
        ("(float[1,1,1,2] x) => (float[1,1,1,2] y) { y = GridSample(x, wild) }", [1, 2], [0, 0]),
    ],
)
def test_extremes(text, x, y, write):
    wild = f32([[[[np.inf, 0], [-1e30, 1e30]]]])
    case = Case(text, 20, two=f32([2]), three=i64([3]), wild=wild)
    tensortap("test", write(case.call({"x": x}, y)), "--rtol", 0, "--atol", 0)


@pytest.mark.parametrize(
    ("node", "a", "words"),
    [
        ('Resize(x, "", a)', f32([1, 1, 2]), ["'a'", "4 elements"]),
        ('Resize(x, "", a)', f32([1, 1, np.nan, 1]), ["'a'", "positive"]),
        ('Resize(x, "", a)', f32([1, 1, 1e30, 1]), ["cannot be resized"]),
        ('Resize(x, "", "", a)', i64([1, 1, -1, 1]), ["'a'", "-1"]),
        ("Resize(x, a)", f32([]), ["scales or sizes"]),
        ("GridSample(x, a)", normal(1, 2, 2, 3), ["'a'", "1x2x2x3"]),
        ("RoiAlign(x, a, one)", f32([[0, 0, 1, 1]]), ["'one'", "image 1"]),
        ("RoiAlign(x, a, zero)", f32([[0, 0, 1e30, 1]]), ["'a'", "limit"]),
        ("MaxRoiPool <pooled_shape = [1, 1]> (x, a)", f32([[-1, 0, 0, 1, 1]]), ["image -1"]),
        ("NonMaxSuppression(x, a)", normal(1, 1, 3), ["'x'", "1x3x4"]),
        ("CenterCropPad(x, a)", i64([1, 1]), ["'a'", "4 elements"]),
        ("DFT(x, a)", i64(0), ["'x'", "length 0"]),
        ('DFT(x, "", a)', i64(-1), ["'x'", "last axis"]),
        ("STFT(a, zero)", normal(1, 8, 1), ["'zero'", "positive"]),
        ("MelWeightMatrix(one, one, zero, a, a)", f32(9), ["'a'", "sample rate"]),
        ("Det(x)", f32(0), ["'x'", "square"]),
    ],
)
def test_bad_inputs(node, a, words, write):
    text = f"(float[1,1,3,2] x) => (y) {{ y = {node} }}"
    folder = write(Case(text, 20, a=a, zero=i64([0]), one=i64([1])))
    tensortap.refuses("run", folder / "model.onnx", saying=words)
