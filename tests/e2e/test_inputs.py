"""Each way of giving inputs delivers the same numbers."""

import numpy as np
import onnx
import pytest
from PIL import Image, ImageOps

from tests.cases.kit import Case, ramp
from tests.e2e.program import tensortap

X = ramp(2, 3)


@pytest.fixture
def echo(write, tmp_path):
    """Runs a model that returns its input, and gives back what each sample's was."""

    def run(*words, declared="float[N,3]"):
        model = write(Case(f"({declared} x) => (y) {{ y = Identity(x) }}")) / "model.onnx"
        tensortap("run", model, *words, "-o", model.parent / "out")
        return [np.load(path) for path in sorted(model.parent.rglob("y.npy"))]

    return run


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("x.npy", lambda path: np.save(path, X)),
        ("fortran é.npy", lambda path: np.save(path, np.asfortranarray(X))),
        ("big.npy", lambda path: np.save(path, X.astype(">f4"))),
        ("x.pb", lambda path: onnx.save_tensor(onnx.numpy_helper.from_array(X), path)),
        (
            "listed.pb",
            lambda path: onnx.save_tensor(onnx.helper.make_tensor("", 1, X.shape, X.ravel()), path),
        ),
        ("x.raw", X.tofile),
    ],
)
def test_tensor_files(name, save, echo, tmp_path):
    save(tmp_path / name)
    np.testing.assert_array_equal(echo("-i", f"x={tmp_path / name}"), [X])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(save, echo, tmp_path):
    save(tmp_path / "all.npz", x=X)
    np.testing.assert_array_equal(echo("-i", tmp_path / "all.npz"), [X])


@pytest.mark.parametrize(
    "text", ["x:=a.raw\nb.npy\n", "a.raw\rb.npy\r", '\ufeff# outputs\r\n\r\n x:=a.raw \r\n"b.npy"']
)
def test_input_lists(text, echo, tmp_path):
    X.tofile(tmp_path / "a.raw")
    np.save(tmp_path / "b.npy", -X)
    (tmp_path / "list.txt").write_bytes(text.encode())
    np.testing.assert_array_equal(echo("--input-list", tmp_path / "list.txt"), [X, -X])


def test_images(echo, tmp_path):
    pixels = (ramp(2, 4, 3) * 10).astype(np.uint8)
    Image.fromarray(pixels).save(tmp_path / "x.png")
    given = ["-i", f"x={tmp_path}/x.png"]
    (nchw,) = echo(*given, "--mean", "0.1,0.2,0.3", "--std", 0.5, declared="float[1,3,H,W]")
    expected = (pixels / 255 - [0.1, 0.2, 0.3]) / 0.5
    np.testing.assert_allclose(nchw[0], expected.transpose(2, 0, 1), atol=1e-6)
    np.testing.assert_array_equal(echo(*given, declared="uint8[1,2,4,3]"), [[pixels]])
    assert echo(*given, declared="float[1,3,8,8]")[0].shape == (1, 3, 8, 8)


@pytest.mark.parametrize("shape", ["5x2_5", "a=5x2,b=5", "a=5x2"])
def test_shapes_for_random_inputs(shape, write):
    folder = write(Case("(float[N,M] a, int64[N] b) => (y, z) { y = Neg(a) z = Neg(b) }"))
    outputs = tensortap.json("run", folder / "model.onnx", "--shape", shape)["outputs"]
    assert [output["shape"] for output in outputs] == [[5, 2], [5]]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("x.npy", b"hello, this is text", "not a .npy file"),
        ("x.raw", bytes(13), "13 bytes"),
        ("x.pb", b"\xff\xff", "damaged"),
        ("x.csv", b"1,2,3", "use .npy"),
    ],
)
def test_bad_files(name, content, words, write, tmp_path):
    (tmp_path / name).write_bytes(content)
    model = write(Case("(float[N,3] x) => (y) { y = Neg(x) }")) / "model.onnx"
    tensortap.refuses("run", model, "-i", f"x={tmp_path / name}", saying=[name, words])


@pytest.mark.parametrize(
    ("declared", "wanted", "given"),
    [("float", "float32", "float64"), ("int64", "int64", "int32"), ("int32", "int32", "int64")],
)
def test_another_type_is_converted_with_a_notice(declared, wanted, given, write, tmp_path):
    values = (X * 1.1).astype(given)
    np.save(tmp_path / "x.npy", values)
    model = write(Case(f"({declared}[N,3] x) => (y) {{ y = Identity(x) }}")) / "model.onnx"
    done = tensortap("run", model, "-i", tmp_path / "x.npy", "-o", tmp_path / "out")
    assert f"input 'x' was converted from {given} to {wanted}" in done.stderr
    result = np.load(tmp_path / "out/y.npy")
    np.testing.assert_array_equal(result, values.astype(wanted), strict=True)


@pytest.mark.parametrize(
    ("declared", "value", "words"),
    [("float", 1e300, "1e+300"), ("int32", 2**40, "int32"), ("int64", 1.5, "convert it")],
)
def test_a_conversion_that_would_lose_a_value_is_refused(declared, value, words, write, tmp_path):
    np.save(tmp_path / "x.npy", [value])
    model = write(Case(f"({declared}[1] x) => (y) {{ y = Identity(x) }}")) / "model.onnx"
    tensortap.refuses("run", model, "-i", tmp_path / "x.npy", saying=["x.npy", "'x'", words])


def test_a_raw_file_of_floats_serves_an_input_of_another_type(echo, tmp_path):
    X.tofile(tmp_path / "x.raw")
    (result,) = echo("-i", tmp_path / "x.raw", declared="int64[2,3]")
    np.testing.assert_array_equal(result, X.astype(np.int64), strict=True)


def test_an_image_needs_a_layout_where_the_shape_does_not_tell(echo, write, tmp_path):
    pixels = ramp(3, 3, 3).astype(np.uint8)
    Image.fromarray(pixels).save(tmp_path / "x.png")
    given = ["-i", tmp_path / "x.png"]
    model = write(Case("(uint8[1,3,3,3] x) => (y) { y = Identity(x) }")) / "model.onnx"
    tensortap.refuses("run", model, *given, saying=["'x'", "--layout"])
    for layout, expected in (("nhwc", pixels), ("nchw", pixels.transpose(2, 0, 1))):
        result = echo(*given, "--layout", layout, declared="uint8[1,3,3,3]")
        np.testing.assert_array_equal(result, [[expected]])


def test_an_image_for_an_input_of_floats_or_16_bits_keeps_its_depth(echo, tmp_path):
    pixels = np.uint16([[0, 1, 257], [30001, 65534, 65535]])
    Image.fromarray(pixels).save(tmp_path / "x.png")
    given = ("-i", tmp_path / "x.png", "--layout", "nchw")
    np.testing.assert_array_equal(echo(*given, declared="uint16[1,1,2,3]"), [[[pixels]]])
    np.testing.assert_allclose(echo(*given, declared="float[1,1,2,3]"), [[[pixels / 65535]]], 1e-6)
    Image.fromarray(np.full((4, 4), 30001, np.uint16)).save(tmp_path / "x.png")
    np.testing.assert_array_equal(echo(*given, declared="uint16[1,1,2,2]"), 30001)


@pytest.mark.parametrize(("name", "order"), [("x.jpg", "<"), ("x.jpg", ">"), ("x.png", ">")])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_as_a_viewer_shows_it(orientation, name, order, echo, tmp_path):
    exif = Image.Exif()
    exif.endian = order
    exif[0x10F], exif[0x112] = "Maker", orientation
    blocks = np.kron(ramp(2, 3) * 50, np.ones((8, 8))).astype(np.uint8)
    Image.fromarray(blocks).save(tmp_path / name, exif=exif)
    shown = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / name)))
    ((result,),) = echo("-i", tmp_path / name, declared="uint8[1,1,H,W]")
    np.testing.assert_allclose(result[0].astype(int), shown, atol=2)


def listed(folder, *arrays, name="x", extension="raw"):
    """The flags for an input list with one raw file on each line."""
    for number, array in enumerate(arrays):
        array.tofile(folder / f"{number}.{extension}")
    lines = [f"{name}:={number}.{extension}\n" for number in range(len(arrays))]
    (folder / "list.txt").write_text("".join(lines))
    return "--input-list", folder / "list.txt"


@pytest.mark.parametrize("shape", ["2,3", "N,3"])
@pytest.mark.parametrize("dtype", ["int32", "int64", "uint8", "float16"])
def test_a_lists_raw_files_hold_float32_unless_told(dtype, shape, echo, tmp_path):
    wanted = (X + 101).astype(dtype)
    for stored, flags in ((X + 101, []), (wanted, ["--use_native_input_files"])):
        (result,) = echo(*listed(tmp_path, stored), *flags, declared=f"{dtype}[{shape}]")
        np.testing.assert_array_equal(result, wanted, strict=True)


@pytest.mark.parametrize("stored", [X + 0.5, X.astype(np.int32), X.astype(np.int64)], ids=str)
@pytest.mark.parametrize("declared", ["int32[2,3]", "int64[N,3]"])
def test_bytes_that_are_not_whole_floats_are_refused(declared, stored, write, tmp_path):
    model = write(Case(f"({declared} x) => (y) {{ y = Identity(x) }}")) / "model.onnx"
    words = ("run", model, *listed(tmp_path, stored))
    tensortap.refuses(*words, saying=["0.raw", "--use-native-input-files"])


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_a_raw_file_given_alone_may_hold_either_type(dtype, echo, write, tmp_path):
    for stored in (X - 2, (X - 2).astype(dtype)):
        stored.tofile(tmp_path / "x.raw")
        (result,) = echo("-i", tmp_path / "x.raw", declared=f"{dtype}[N,3]")
        np.testing.assert_array_equal(result, (X - 2).astype(dtype), strict=True)
    model = write(Case("(float16[N,3] x) => (y) { y = Identity(x) }")) / "model.onnx"
    tensortap.refuses("run", model, "-i", tmp_path / "x.raw", saying=["fits both", "--shape"])


@pytest.mark.parametrize("layout", ["nchw", "nhwc"])
@pytest.mark.parametrize("declared", ["nchw", "nhwc"])
def test_a_raw_file_has_the_layout_given(declared, layout, echo, tmp_path):
    image = {"nchw": ramp(1, 3, 4, 5), "nhwc": ramp(1, 3, 4, 5).transpose(0, 2, 3, 1)}
    words = (*listed(tmp_path, image[layout]), "--layout", layout)
    result = echo(*words, declared=f"float{list(image[declared].shape)}")
    np.testing.assert_array_equal(result, [image[declared]])


def test_lines_may_each_fill_a_part_of_the_batch_from_files_of_any_name(echo, tmp_path):
    rows = ramp(3, 3) + 1
    result = echo(*listed(tmp_path, *rows, extension="dat"), declared="float[2,3]")
    np.testing.assert_array_equal(result, [rows[:2], [rows[2], [0, 0, 0]]])


@pytest.mark.parametrize(
    ("name", "mangled"), [("onnx::in.1", "onnx_in_1"), ("onnx::in.1", "onnx__in_1"), ("7", "_7")]
)
def test_a_list_may_name_an_input_as_qualcomms_tools_do(name, mangled, write, tmp_path):
    case = Case("(float[2,3] x) => (y) { y = Identity(x) }")
    case.model.graph.input[0].name = case.model.graph.node[0].input[0] = name
    model = write(case) / "model.onnx"
    assert "max 5" in tensortap("run", model, *listed(tmp_path, X, name=mangled)).stdout
    tensortap.refuses("run", model, *listed(tmp_path, X, name="onnx_in_2"), saying=[name])
