"""The aarch64 build under qemu-user, as three generations of core. This shows nothing of speed."""

import json

import pytest

from tests.e2e.program import ROOT, execute
from zoo.catalogue import case

BUILD = ROOT / "build" / "aarch64"
BEST_ISAS = {"cortex-a53": "neon", "cortex-a76": "dotprod", "max": "i8mm"}
KERNEL_TESTS = sorted(path.stem for path in (ROOT / "tests" / "unit").glob("kernel_*_test.c"))

on_each_core = pytest.mark.parametrize("core", BEST_ISAS)


def emulate(core, program, *words):
    command = ["qemu-aarch64", "-cpu", core, "-L", "/usr/aarch64-linux-gnu", BUILD / program]
    return execute(*command, *words)


@on_each_core
def test_the_best_kernels_are_chosen(core):
    report = json.loads(emulate(core, "bin/tensortap", "doctor", "--json").stdout)
    assert report["cpu"]["isas"][-1] == BEST_ISAS[core]


@on_each_core
@pytest.mark.parametrize("name", KERNEL_TESTS)
def test_kernels(core, name):
    assert "PASSED" in emulate(core, f"tests/unit/{name}").stderr


@on_each_core
@pytest.mark.parametrize(
    ("model", "flags"),
    [
        ("pplcnet", ["--max-error", 1e-4]),
        pytest.param(
            "pplcnet", ["--max-error", 2e-2, "--precision", "fp16"], marks=pytest.mark.slow
        ),
        pytest.param("resnet18", ["--max-error", 1e-4], marks=pytest.mark.slow),
        pytest.param("resnet18-qdq-u8u8", ["--max-error", 5e-2], marks=pytest.mark.slow),
    ],
)
def test_a_real_model(core, model, flags):
    assert "1 passed" in emulate(core, "bin/tensortap", "test", case(model), *flags).stdout
