"""Generated graphs against the reference: a few in every test run, and many in the full one."""

import re
import shutil
from collections import Counter

import pytest

from tests.e2e.program import NPU, ROOT, release, tensortap
from tests.generator import FAMILIES, FP16, FP32, mixed, ranges, rarer, sweep

BATCH = 50
slow = pytest.mark.slow


def batches(quick, full):
    """The first seed of each."""
    return [
        pytest.param(first, marks=[slow] if first >= quick else [])
        for first in range(0, full, BATCH)
    ]


def check(graphs, folder, program, *flags):
    """One process runs all the graphs that share a bound. Only those that fail are kept.

    Returns how often each rewrite was checked.
    """
    cases, checked = {}, Counter()
    for number, graph in graphs.items():
        cases.setdefault(graph.bound, []).append(graph.case().write(folder / f"seed_{number}"))
    for bound, folders in cases.items():
        words = ["test", *folders, "--max-error", bound, "--check-rewrites", *flags]
        report = program.json(*words, status=(0, 1, 2, 3))
        checked.update(report["rewrites_checked"])
        assert [case for case in report["cases"] if case["result"] != "passed"] == []
        assert report["passed"] == len(folders)
    shutil.rmtree(folder)
    return checked


@pytest.mark.parametrize("first", batches(600, 20_000))
def test_mixed_on_the_cpu(first, tmp_path):
    graphs = {seed: mixed(seed, FP32) for seed in range(first, first + BATCH)}
    check(graphs, tmp_path / "cases", tensortap if first < 2000 else release)


@pytest.mark.parametrize("first", batches(100, 2000))
def test_mixed_on_the_npu(first, tmp_path):
    graphs = {seed: mixed(seed, FP16) for seed in range(first, first + BATCH)}
    check(graphs, tmp_path / "cases", release, *NPU)


def test_rare_forms_on_the_npu(tmp_path):
    """Encoded outputs that are also read in another layout, and a stride past a padded window."""
    check({seed: mixed(seed, FP16) for seed in (495, 580, 982)}, tmp_path / "cases", release, *NPU)


@pytest.mark.parametrize("seeds", [range(2), pytest.param(range(2, 40), marks=slow)], ids=str)
@pytest.mark.parametrize("family", FAMILIES)
def test_each_lowering_is_right_without_the_self_check(family, seeds, tmp_path):
    """The self-check would hide a faulty lowering. Only it can know what data holds, though."""
    graphs = {seed: sweep(family, seed, FP16) for seed in seeds}
    needs_data = FAMILIES[family] in ranges.SHOWN_BY_DATA
    flags = [] if needs_data else ["--no-check"]
    flags += ["--no-fallback"] if FAMILIES[family] in rarer.FAMILIES else []
    check(graphs, tmp_path / "cases", release, *NPU, *flags)


def rewrites_in_the_source():
    """Those of overrides, which change values on purpose, have a rewriter of their own."""
    text = "".join(path.read_text() for path in (ROOT / "src").rglob("*.c"))
    call = r'tap_(?:patch_\w+|fuse_norm)\(\s*(?:\w+->)?rewriter,\s*"([^"]+)"'
    return set(re.findall(call, text))


def test_every_rewrite_fires_and_is_checked(tmp_path):
    def graphs(families, seeds, precision):
        return {f"{f}_{seed}": sweep(f, seed, precision) for f in families for seed in range(seeds)}

    checked = check(graphs(FAMILIES, 12, FP32), tmp_path / "families", release)
    checked += check({seed: mixed(seed, FP32) for seed in range(100)}, tmp_path / "mixed", release)
    on_npu = graphs(["quantised_layer"], 30, FP16) | graphs(["quantised_table"], 2, FP16)
    on_npu |= graphs(["qlinear_op", "dynamically_quantised"], 6, FP16)
    checked += check(on_npu, tmp_path / "npu", release, *NPU)
    assert len(rewrites_in_the_source()) > 30
    # The first is done as a model loads, so only its family's sweep checks it. The second needs a
    # later opset than these graphs have, and test_attention.py generates its own.
    elsewhere = {"fold a sequence or an optional", "read a quantised cache"}
    assert rewrites_in_the_source() == {*checked, *elsewhere}
