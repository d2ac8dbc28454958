"""Runs llama.cpp's programs with the plug-in loaded."""

import os
import re
import subprocess
from functools import cache

import numpy as np

from tests.e2e.program import ROOT, SANITIZERS
from zoo.llama_cpp import PROGRAMS

DEVICES = ["TAP-CPU", "TAP-HTP"]
RELEASE = {"GGML_BACKEND_PATH": str(ROOT / "build/ggml/libggml-tensortap.so")}
DRAIN_LOG = ROOT / "build/release/lib/libdrain_log.so"
TEXT = (
    "The river rises in the hills to the north, and runs for two hundred miles before it meets the "
    "sea. In the spring, when the snow melts, it often floods the fields on either side. The "
    "farmers have learnt to wait until the water has gone down before they plant their wheat. "
)


@cache
def sanitized():
    """The host is not ours, so it gets the sanitizer's library, and its leaks are not sought."""
    library = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    return {
        **SANITIZERS,
        "GGML_BACKEND_PATH": str(ROOT / "build/sanitizers/lib/libggml-tensortap.so"),
        "LD_PRELOAD": f"{library} libstdc++.so.6",
        "ASAN_OPTIONS": "exitcode=99:detect_leaks=0:alloc_dealloc_mismatch=0",
    }


def run(program, *words, env=RELEASE, fails=False):
    """None as a value in `env` removes a variable. A failure must be an exit, never a signal."""
    # ggml's threads would spin on cores that other tests are using.
    merged = {**os.environ, "OMP_WAIT_POLICY": "passive", **env}
    merged["LD_PRELOAD"] = f"{env.get('LD_PRELOAD', '')} {DRAIN_LOG}"
    done = subprocess.run(
        [PROGRAMS / program, *map(str, words)],
        env={name: str(value) for name, value in merged.items() if value is not None},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if fails is not None:
        assert done.returncode == (1 if fails else 0), done.stdout[-2000:] + done.stderr[-4000:]
    return done


def complete(model, device, prompt, count, *words, **options):
    """Greedy generation. Device "none" is ggml's own CPU backend."""
    flags = ["-p", prompt, "-n", count, "--temp", 0, "--ignore-eos", "-no-cnv", "--no-warmup"]
    return run("llama-completion", "-m", model, "-dev", device, *flags, *words, **options)


def score(model, device, text, length, folder, *words, **options):
    """Feeds `text` in chunks of `length` tokens.

    Gives the log-probabilities over the second half of each chunk, and the finished process.
    """
    source, saved = folder / "text.txt", folder / "logits.bin"
    source.write_text(text)
    flags = ["-f", source, "-c", length, "-b", length, "--kl-divergence-base", saved, "--no-warmup"]
    done = run("llama-perplexity", "-m", model, "-dev", device, *flags, *words, **options)
    data = saved.read_bytes()
    saved.unlink()
    _, vocabulary, chunks = np.frombuffer(data, np.int32, 3, offset=8)
    # Each row is a step and a least value, as floats, and then a 16-bit code for each token.
    row = np.dtype([("step", "f4"), ("least", "f4"), ("codes", "u2", vocabulary + vocabulary % 2)])
    rows = np.frombuffer(data, row, offset=20 + 4 * chunks * length)
    assert len(rows) == chunks * (length - 1 - length // 2)
    return rows["least"][:, None] + rows["step"][:, None] * rows["codes"][:, :vocabulary], done


def perplexity(done):
    return float(re.search(r"Final estimate: PPL = ([\d.]+)", done.stdout + done.stderr)[1])


def splits(done):
    """The scheduler's largest count, from a run with -v."""
    return max(int(count) for count in re.findall(r"graph splits = (\d+)", done.stderr))


def graphs_prepared(done):
    """From a run with TENSORTAP_VERBOSE."""
    return done.stderr.count("prepared a graph")
