"""Every SoC that the library knows, and the compiled files that each can run."""

from pathlib import Path

import numpy as np
import pytest

from tests.cases.kit import f32, i64, normal
from tests.cases.qdq import Weight, qdq_case
from tests.e2e.program import CNN, NPU, ONLY_NPU, release, tensortap
from zoo.catalogue import case

WITHOUT_FP16 = ["QCS6490", "SA8295", "SM7550", "108"]


@pytest.mark.parametrize(
    "soc",
    [WITHOUT_FP16[0], *(pytest.param(soc, marks=pytest.mark.slow) for soc in WITHOUT_FP16[1:])],
)
def test_a_quantised_resnet_runs_whole(soc):
    folder = case("resnet18-qdq-u8u8")
    report = release.json(
        "run",
        folder,
        "-i",
        folder / "test_data_set_0/input_0.pb",
        *ONLY_NPU,
        "--soc",
        soc,
        "-o",
        "out",
    )
    assert report["backend"] == "qnn"
    release("run", folder, "-i", folder / "test_data_set_0/input_0.pb", "-o", "right")
    (got,), (right,) = ([np.load(p) for p in Path(d).glob("*.npy")] for d in ("out", "right"))
    assert abs(got - right).max() < 5e-2 * abs(right).max()


def quantised_cases(types):
    x = {"x": 4 * normal(2, 8, 16)}
    ids = {"ids": i64([[3, 0, -1, 7]])}
    for dtype in types:
        for width in (1, 6, 96):
            table = Weight(normal(20, width), dtype)
            yield qdq_case(["y = Gather(table, ids)"], ids, dtype, table=table)
        yield qdq_case(
            ["g = Gather(table, ids)", "y = Sigmoid(g)"],
            ids,
            dtype,
            table=Weight(normal(20, 16), dtype),
        )
        yield qdq_case(
            ["y = Gather <axis = 1> (table, ids)"], ids, dtype, table=Weight(normal(3, 20), dtype)
        )
        for low, high in ((0, 6), (-1, 1), (0.5, 2)):
            bounds = {"low": Weight(f32(low or 1), dtype), "high": Weight(f32(high), dtype)}
            bounds["low"].codes = bounds["low"].codes if low else bounds["low"].zero
            yield qdq_case(["a = Add(x, x)", "y = Clip(a, low, high)"], x, dtype, **bounds)
            yield qdq_case(["a = Add(x, x)", "y = Clip(a, low, high)"], x, dtype, ["a"], **bounds)
            product = ["a = MatMul(x, w)", "y = Clip(a, low, high)"]
            w = Weight(normal(16, 8) / 8, axis=1)
            yield qdq_case(product, x, dtype, ["a"], w=w, **bounds)
        yield qdq_case(["y = Clip(x, , high)"], x, dtype, high=Weight(f32(1.5), dtype))


@pytest.mark.parametrize("soc", WITHOUT_FP16)
def test_tables_and_clips_stay_in_fixed_point(soc, write):
    types = ["uint8", "int8"] + ["uint16"] * (soc in ("SM7550", "108"))
    folders = [write(each) for each in quantised_cases(types)]
    release("test", *folders, "--soc", soc, "--no-fallback", "--max-error", 2e-2)


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("index", [20, -21, 70000])
def test_an_index_out_of_range_fails_without_fp16(index, is_compiled, write):
    table = Weight(normal(20, 96), "uint8")
    model = write(qdq_case(["y = Gather(table, ids)"], {"ids": i64([3, 4])}, "uint8", table=table))
    if is_compiled:
        release("compile", model, "--soc", "QCS6490", "--no-fallback", "-o", "compiled.onnx")
        model = "compiled.onnx"
    words = ("run", model, "-i", "ids.npy", "--soc", "QCS6490", "--no-fallback")
    np.save("ids.npy", i64([-20, 19]))
    release(*words)
    np.save("ids.npy", i64([3, index]))
    tensortap.refuses(*words, saying=["Gather_y", "out of range"])


@pytest.mark.parametrize(
    ("given", "name"), [("sa8775", "SA8775"), ("93", "QCS6490"), ("114", "114")]
)
def test_a_soc_is_named_as_it_was_given(given, name):
    assert release.json("doctor", "--soc", given)["qnn"]["soc"] == name


@pytest.mark.parametrize(
    ("words", "saying"),
    [
        (("--soc", "21"), "older than Hexagon 68"),
        (("--soc", "139"), "unknown SoC '139'"),
        (("--soc", "SM8635", "--vtcm-mb", 8), "SM8635 has 4"),
        (("--soc", "108", "--vtcm-mb", 4), "108 has 3"),
    ],
)
def test_what_a_soc_lacks_is_refused(words, saying):
    tensortap.refuses("run", CNN, *words, saying=[saying])


@pytest.mark.parametrize(("soc", "backends"), [("114", {"qnn"}), ("100", {"cpu"})])
def test_the_library_is_asked_about_fp16(soc, backends):
    assert set(release.placements(CNN, "--soc", soc).values()) - {"folded", "host"} == backends


@pytest.mark.parametrize(
    ("chip", "name", "vtcm"), [("43 8 73", "SM8550", 8), ("112 6 85", "112", 6)]
)
def test_a_devices_own_answer_needs_no_table(chip, name, vtcm, thin):
    env = thin.env(chip=chip)
    assert release.json("doctor", env=env)["qnn"]["soc"] == name
    done = release("bench", CNN, *ONLY_NPU, "--runs", 1, env=env)
    assert "emulator" not in done.stderr
    release.refuses("run", CNN, *NPU, "--vtcm-mb", 9, env=env, saying=[f"{name} has {vtcm}"])


def compiled(write, tmp_path, kind, *flags):
    lines = ["a = MatMul(x, w)", "y = Tanh(a)"]
    inputs, w = {"x": normal(4, 32)}, Weight(normal(32, 8) / 8, "uint8")
    unquantised = ["a"] if kind == "mixed" else []
    folder = write(qdq_case(lines, inputs, None if kind == "float" else "uint8", unquantised, w=w))
    release("compile", folder, "-o", tmp_path / "compiled.onnx", *flags)
    (tmp_path / "compiled.onnx").replace(folder / "model.onnx")
    return folder


@pytest.mark.parametrize(
    ("kind", "built", "device", "lack"),
    [
        ("float", ["SM8550"], "SC8380XP", None),
        ("float", ["SM8450"], "SM8750", None),
        ("fixed", ["SM8550", "--vtcm-mb", 2], "SM7550", None),
        ("fixed", ["QCS6490"], "108", None),
        ("float", ["SM8650"], "SM8550", "Hexagon 75 where that has 73"),
        ("fixed", ["SM8550"], "SM8635", "8 MB of VTCM where that has 4"),
        ("float", ["SM8550", "--vtcm-mb", 4], "SM8635", "FP16"),
        ("mixed", ["SM8550", "--vtcm-mb", 4], "SM8635", "FP16"),
    ],
)
def test_a_compiled_file_runs_where_the_hardware_allows(kind, built, device, lack, write, tmp_path):
    folder = compiled(write, tmp_path, kind, "--soc", *built)
    if lack:
        tensortap.refuses("run", folder, "--soc", device, saying=[lack, f"--soc {device}"])
    else:
        tensortap("test", folder, "--soc", device, "--max-error", 3e-2)


def test_a_compiled_file_is_held_to_what_the_device_reports(write, tmp_path, thin):
    folder = compiled(write, tmp_path, "float", "--soc", "SM8550")
    release("test", folder, "--max-error", 3e-2, env=thin.env(chip="60 8 73"))
    release.refuses(
        "run", folder, env=thin.env(chip="36 8 69"), saying=["not SM8450", "Hexagon 73"]
    )
