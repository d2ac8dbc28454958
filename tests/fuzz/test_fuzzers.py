"""Runs each libFuzzer target from its seeds. What one finds is saved in build/fuzzers."""

import os
import re
import subprocess

import pytest

from tests.e2e.program import ROOT
from tests.fuzz.seeds import SEEDS, furnish

BUILD = ROOT / "build/fuzzers"
# With this much code, libFuzzer's entropic schedule costs several times what the target does.
FLAGS = ["-timeout=60", "-reload=0", "-entropic=0"]


def fuzz(target, folder, *limits):
    furnish(folder)
    corpus = folder / "corpus"
    corpus.mkdir()
    for number, seed in enumerate(SEEDS[target](folder)):
        (corpus / f"seed_{number}").write_bytes(seed)
    command = [BUILD / f"bin/{target}_fuzzer", corpus, *FLAGS, *limits]
    done = subprocess.run(
        [*command, f"-artifact_prefix={BUILD}/{target}-"],
        cwd=folder,
        env=os.environ | {"UBSAN_OPTIONS": "print_stacktrace=1"},
        capture_output=True,
        text=True,
        errors="replace",
    )
    assert done.returncode == 0, done.stderr[-8000:]
    start, end = (int(n) for n in re.findall(r"(?:INITED|DONE) +cov: (\d+)", done.stderr))
    print(f"{target}: {done.stderr.splitlines()[-1]}; {start} edges became {end}")
    assert end > start, "mutations reach nothing new, so the target must be refusing them all"


@pytest.mark.parametrize("target", SEEDS)
def test_a_short_seeded_run(target, tmp_path):
    fuzz(target, tmp_path, "-seed=1", "-runs=5000")


@pytest.mark.campaign
@pytest.mark.parametrize("target", SEEDS)
def test_ten_minutes(target, tmp_path):
    fuzz(target, tmp_path, "-max_total_time=600")
