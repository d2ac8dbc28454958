"""The files that `quantize` writes, in ONNX Runtime and on the NPU."""

import numpy as np
import onnx
import pytest

import tensortap as tap
from tests.cases.kit import Case, f32, normal, run_peer
from tests.e2e.program import ONLY_NPU, execute, files_in, full_disk_after, release, tensortap
from tests.quantizer.models import (
    cnn,
    detector,
    encoder,
    image,
    peer_snr_db,
    snr_on,
    with_samples,
)

NEW_IMAGES = [image(seed) for seed in range(100, 116)]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "quantized.onnx"


def code_types(file):
    """Of the weights, and of the activations."""
    graph = onnx.load(file).graph
    types = {t.name: onnx.TensorProto.DataType.Name(t.data_type) for t in graph.initializer}
    codes = {n.output[0]: types.get(n.input[0]) for n in graph.node if n.input}
    weights = {codes[n.input[1]] for n in graph.node if n.op_type in ("Conv", "Gemm")}
    return weights, {types[n.input[2]] for n in graph.node if n.op_type == "QuantizeLinear"}


@pytest.mark.parametrize(("bits", "least"), [(8, 30), (16, 42)])
def test_the_figure_holds_on_new_samples(bits, least, write, file):
    folder = write(cnn())
    report = tensortap.json("quantize", folder, "--activations", bits, "-o", file)
    onnx.checker.check_model(file, full_check=True)
    assert code_types(file) == ({"INT8"}, {f"UINT{bits}"})
    assert (report["fitted_samples"], report["held_out_samples"]) == (12, 4)
    assert least < peer_snr_db(file, cnn(0), NEW_IMAGES) == pytest.approx(report["snr_db"], abs=3)
    # The report's figures for these two are of two samples, which are too few to compare them by.
    assert min(report["emulator_snr_db"], report["cpu_snr_db"]) > least
    words = ("eval", file, "--against", folder / "model.onnx", "-i", folder)
    (on_cpu,), (on_npu,) = (release.json(*words, *flags)["outputs"] for flags in ((), ONLY_NPU))
    assert on_npu["snr_db"] == pytest.approx(on_cpu["snr_db"], abs=1)
    assert "HardSwish" in {node.op_type for node in onnx.load(file).graph.node}


@pytest.mark.parametrize("soc", ["SM8650", "SM8635", "QCS6490"])
@pytest.mark.parametrize("widths", ["--activations=8", "--activations=16", "--max-wide=0.6"])
@pytest.mark.parametrize("model", [cnn, encoder])
def test_it_runs_wholly_on_the_npu(model, widths, soc, write, file):
    folder = write(model())
    report = release.json("quantize", folder, widths, "--soc", soc, "--no-check", "-o", file)
    assert report["notes"] == []
    folder = write(model(first=100))
    on_cpu = snr_on(file, folder)["snr_db"]
    assert on_cpu > (35 if widths.endswith("16") else 24)
    assert snr_on(file, folder, "--soc", soc, "--no-fallback")["snr_db"] > on_cpu - 1.5


def test_a_mixture_is_as_narrow_as_its_target_allows(write, file):
    folder, shares = write(cnn()), []
    for target in (20, 38, 42):
        report = tensortap.json(
            "quantize", folder, "--target-snr", target, "--no-check", "-o", file
        )
        assert report["snr_db"] >= target
        shares.append(report["wide_share"])
    assert 0 == shares[0] < shares[1] <= shares[2]
    report = tensortap.json("quantize", folder, "--max-wide", 0.5, "--no-check", "-o", file)
    assert 0 < report["wide_share"] <= 0.5
    assert code_types(file)[1] == {"UINT8", "UINT16"}


def test_a_target_out_of_reach(write, file):
    done = tensortap("quantize", write(cnn()), "--target-snr", 80, "-o", file, status=1)
    assert "80 dB is out of reach in 'y'" in done.stdout and "weights limit it" in done.stdout
    assert code_types(file)[1] == {"UINT16"}


def test_fitting_beats_the_nearest_codes(write, file):
    """Few directions of the input matter, so most of the weights' error can hide in the others."""
    w, basis = normal(256, 32), normal(8, 256)
    case = Case("(float[40,256] x) => (y) { y = MatMul(x, w) }", w=w)
    feeds = [{"x": normal(40, 8, seed=seed) @ basis} for seed in range(20)]
    folder = write(with_samples(case, feeds.__getitem__))
    tensortap("quantize", folder, "--activations", 16, "--no-check", "-o", file)
    step = abs(w).max(0) / 127
    nearest = Case("(float[40,256] x) => (y) { y = MatMul(x, w) }", w=np.round(w / step) * step)
    onnx.save(nearest.model, file.with_name("nearest.onnx"))
    plain = peer_snr_db(file.with_name("nearest.onnx"), case, feeds[16:])
    assert peer_snr_db(file, case, feeds[16:]) > plain + 8


def test_scores_that_are_joined_with_boxes_are_kept(write, file):
    folder = write(detector())
    report = tensortap.json("quantize", folder, "--soc", "SM8635", "-o", file)
    assert len(report["notes"]) == 1 and "'Concat_joined'" in report["notes"][0]
    (want,) = run_peer(detector().model, NEW_IMAGES[0])
    (on_npu,) = tap.Session(file, soc="SM8635", no_fallback=True).run(None, NEW_IMAGES[0])
    for got in (on_npu, *run_peer(onnx.load(file), NEW_IMAGES[0])):
        assert np.quantile(abs(got - want)[:, 4:], 0.99) < 0.02


def test_a_faint_channel_that_a_filter_magnifies(write, file):
    """One filter is all zeros, too."""
    levels = f32([100, 1, 1, 1]).reshape(4, 1, 1)
    w = normal(4, 1, 3, 3) / levels[..., None] * f32([1, 1, 1, 0]).reshape(4, 1, 1, 1)
    case = Case("(float[1,4,9,9] x) => (y) { y = Conv <group = 4> (x, w) }", w=w)
    folder = write(with_samples(case, lambda seed: {"x": normal(1, 4, 9, 9, seed=seed) * levels}))
    report = tensortap.json("quantize", folder, "--activations", 16, "--soc", "SM8635", "-o", file)
    assert report["emulator_snr_db"] > report["cpu_snr_db"] - 1 > 38


def test_chance_on_two_samples_is_no_fault_of_the_npu(write, file):
    """On the first two that are held out, the NPU is 7 dB below the CPU."""
    text = "(float[1,3,12,12] x) => (y) { a = Conv(x, w) b = HardSwish(a) y = Conv(b, v) }"
    case = Case(text, w=normal(8, 3, 3, 3) / 4, v=normal(1, 8, 10, 10))
    folder = write(with_samples(case, image, 64, 704))
    report = tensortap.json("quantize", folder, "--activations", 8, "-o", file)
    assert report["emulator_snr_db"] == pytest.approx(report["snr_db"], abs=1)


def test_the_page_lists_each_tensor_as_text(write, file):
    case = cnn()
    case.model.graph.node[0].name = "<script>alert(1)</script>"
    report = tensortap.json("quantize", write(case), "--max-wide", 0.5, "--no-check", "-o", file)
    page = file.with_name("quantized.onnx.html").read_text()
    assert page.count("<script>") == 1 and "&#60;script&#62;alert" in page
    assert page.count("<tr") == 1 + len(report["tensors"])
    assert page.count("<tr class") == sum(each["is_ever_wide"] for each in report["tensors"]) > 0


def test_bad_input(write, file):
    def refuses(model, *flags, saying):
        tensortap.refuses("quantize", model, *flags, "-o", file, saying=saying)
        assert list(file.parent.glob("*quantized*")) == []

    folder = write(cnn())
    refuses(folder / "model.onnx", saying=["real samples", "-i"])
    refuses(write(cnn(3)), saying=["at least 4", "given 3"])
    spoilt = cnn().call({"x": np.full((1, 3, 12, 12), np.nan)}, np.zeros(10))
    refuses(write(spoilt), saying=["test_data_set_16", "'x'", "NaN"])
    refuses(folder, "--activations", 4, saying=["8, 16 or mixed"])
    refuses(folder, "--max-wide", 25, saying=["from 0 to 1"])
    refuses(folder, "--activations", 8, "--target-snr", 30, saying=["only one"])
    tensortap.refuses("quantize", folder, "-o", folder / "model.onnx", saying=["model.onnx"])
    tensortap("quantize", folder, "--no-check", "-o", folder / "done.onnx")
    refuses(folder / "done.onnx", "-i", folder, saying=["already quantised", "float original"])
    roots = write(with_samples(Case("(float[1,3,12,12] x) => (y) { y = Sqrt(x) }"), image))
    done = tensortap("quantize", roots, "-o", file, status=2)
    assert "tensor 'y' holds a NaN" in done.stderr


def test_a_full_disk_leaves_the_old_files(write, file):
    folder = write(cnn())
    file.write_text("old")
    before = files_in(file.parent)
    tensortap("quantize", folder, "-o", file, status=2, preexec_fn=full_disk_after(4000))
    assert files_in(file.parent) == before


def test_memory_does_not_grow_with_the_samples(tmp_path, file):
    text = "(float[1,3,128,128] x) => (y) { a = Conv(x, w) b = Relu(a) y = Conv(b, v) }"
    model = tmp_path / "model.onnx"
    onnx.save(Case(text, w=normal(16, 3, 3, 3), v=normal(4, 16, 1, 1)).model, model)
    (folder := tmp_path / "arrays").mkdir()
    measure = "import os, sys; print(os.wait4(os.spawnv(1, sys.argv[1], sys.argv[1:]), 0)[2][2])"
    peaks = []
    for count in (8, 96):
        for seed in range(count):
            np.save(folder / f"{seed}.npy", normal(1, 3, 128, 128, seed=seed))
        words = [release.path, "quantize", model, "-i", folder, "--no-check", "-o", file]
        peaks.append(int(execute("python3", "-c", measure, *words).stdout.split()[-1]))
    assert peaks[1] < peaks[0] + 8192, "KB, where the samples' tensors are 300 MB"


def test_from_python(write, file):
    model = write(cnn(0)) / "model.onnx"
    with pytest.warns(tap.ShortfallWarning, match="out of reach"):
        report = tap.quantize(model, file, NEW_IMAGES, target_snr=90, no_check=True)
    assert report["wide_share"] == 1 and str(report).startswith("Wrote")
    (output,) = tap.evaluate(file, NEW_IMAGES, against=model)["outputs"]
    assert output["snr_db"] == pytest.approx(peer_snr_db(file, cnn(0), NEW_IMAGES), abs=0.2)
