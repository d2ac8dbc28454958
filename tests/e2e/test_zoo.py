"""Real models, on every data set."""

import numpy as np
import pytest

from tests.e2e.bundle import ISAS
from tests.e2e.program import read_dump, release
from zoo.catalogue import case

NPU = ("--backend", "qnn", "--soc", "SM8650", "--no-fallback")
NPU_BOUNDS = {"resnet18": 5e-3, "minilm": 5e-2}


@pytest.mark.parametrize("isa", ISAS)
@pytest.mark.parametrize("threads", [2, *(pytest.param(n, marks=pytest.mark.slow) for n in (1, 4))])
@pytest.mark.parametrize("name", NPU_BOUNDS)
def test_cpu(name, threads, isa):
    release("test", case(name), "--max-error", 1e-4, "--threads", threads, "--isa", isa)


@pytest.mark.parametrize("name", NPU_BOUNDS)
def test_reference(name):
    release("test", case(name), "--max-error", 1e-4, "--backend", "reference")


@pytest.mark.parametrize("name", NPU_BOUNDS)
def test_npu(name):
    release("test", case(name), "--max-error", NPU_BOUNDS[name], *NPU)


@pytest.mark.parametrize("name", NPU_BOUNDS)
def test_results_do_not_depend_on_the_thread_count(name, tmp_path):
    for threads in (1, 3):
        release("run", case(name), "--threads", threads, "-o", tmp_path / str(threads))
    files = sorted((tmp_path / "1").rglob("*.npy"))
    assert len(files) == 3
    for file in files:
        assert file.read_bytes() == (tmp_path / "3" / file.relative_to(tmp_path / "1")).read_bytes()


@pytest.mark.parametrize("target", [(), ("--backend", "reference"), NPU], ids=["cpu", "ref", "qnn"])
@pytest.mark.parametrize("name", ["resnet18", pytest.param("minilm", marks=pytest.mark.slow)])
def test_the_dump_holds_what_the_run_returned(name, target, tmp_path):
    dump = ("--dump-intermediate-outputs", "--dump-dir", tmp_path / "dump")
    (output,) = release.json("run", case(name), *target, *dump, "-o", tmp_path)["outputs"]
    for sample in range(3):
        tensors = read_dump(tmp_path / "dump", sample)
        returned = np.load(tmp_path / f"sample_{sample}" / f"{output['name']}.npy")
        np.testing.assert_array_equal(tensors[output["name"]]["values"], returned, strict=False)
        assert tensors[output["name"]]["values"].shape == returned.shape
        assert len(tensors) > 20


def test_minilm_is_one_stage_with_its_norms_and_gelus_recognised():
    assert release.json("inspect", case("minilm"))["stages"] == 1
    ops = [
        row["op"]
        for row in release.json("bench", case("minilm"), "--runs", 1, "--profile")["profile"]
    ]
    assert ops.count("LayerNormalization") == 13
    assert not {"Erf", "Gelu", "ReduceMean", "Shape", "Concat"} & set(ops)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["resnet50", "pplcnet", "mobilenetv2-random"])
def test_other_image_models(name):
    release("test", case(name), "--max-error", 1e-4)
    release("test", case(name), "--max-error", 2e-2, *NPU)


def test_silero_vad():
    release("test", case("silero-vad"), "--max-error", 1e-4)


@pytest.mark.slow
def test_t5_overflows_on_the_npu_and_is_mended_with_most_products_left_there():
    t5 = case("flan-t5-small-encoder")
    release("test", t5, "--max-error", 1e-4)
    release("test", t5, "--max-error", 5e-2, "--backend", "qnn")
    nodes = release.json("inspect", t5, "--backend", "qnn")["nodes"]
    products = [node["backend"] for node in nodes if node["op"] == "MatMul"]
    assert products.count("qnn") >= 0.7 * len(products) > 0
