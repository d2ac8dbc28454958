"""Runs the tensortap program as a user's script would."""

import csv
import json
import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
CNN = ROOT / "examples/small_cnn.onnx"
SPECTROMETER = ROOT / "examples/spectrometer"

FP16 = ("--precision", "fp16")
NPU = ("--backend", "qnn")
ONLY_NPU = (*NPU, "--no-fallback")
RAW_NPU = (*NPU, "--no-workarounds")

# With these, a sanitizer's finding cannot be mistaken for one of the program's own exit statuses.
SANITIZERS = {
    "ASAN_OPTIONS": "exitcode=99:allocator_may_return_null=1",
    "UBSAN_OPTIONS": "exitcode=99:print_stacktrace=1",
}


def execute(*words, status=0, **options):
    """Runs any command, whose exit status must be `status`, or one of a tuple of them."""
    command = [str(word) for word in words]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace", **options)
    allowed = status if isinstance(status, tuple) else (status,)
    assert done.returncode in allowed, done.stdout + done.stderr
    return done


def full_disk_after(size):
    """A `preexec_fn` under which a write past `size` bytes of a file fails."""

    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return limit_files


def files_in(folder):
    """The bytes of every file below a folder, by relative path."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


class Program:
    def __init__(self, preset):
        self.path = ROOT / "build" / preset / "bin" / "tensortap"

    def __call__(self, *words, env=None, **options):
        """`env` changes the environment; None as a value removes a variable."""
        merged = {**os.environ, **SANITIZERS, **(env or {})}
        kept = {name: value for name, value in merged.items() if value is not None}
        return execute(self.path, *words, env=kept, **options)

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout)

    def placements(self, *words):
        """Each node's backend, by name."""
        return {node["name"]: node["backend"] for node in self.json("inspect", *words)["nodes"]}

    def refuses(self, *words, saying, status=2, **options):
        """The program prints one message that holds each of `saying`, and nothing else."""
        done = self(*words, status=status, **options)
        assert done.stdout == ""
        lines = [line for line in done.stderr.splitlines() if "seeded random" not in line]
        assert len(lines) == 1, done.stderr
        for part in saying:
            assert str(part) in lines[0]


# Small graphs run under the sanitizers; real models need the speed of the release build.
tensortap = Program("sanitizers")
release = Program("release")

QNN_TYPES = {0x508: "?"} | {
    kind << 8 | int(str(bits), 16): f"{letter}{bits // 8}"
    for kind, letter in enumerate("iufiu")
    for bits in (8, 16, 32, 64)
}


def read_dump(folder, execution=0):
    """Each row of a manifest by tensor name, with its `values` in the ONNX layout.

    Written from docs/formats.md alone, so that it checks the page too.
    """
    with (folder / f"manifest_{execution:06d}.tsv").open() as manifest:
        rows = list(csv.DictReader(manifest, delimiter="\t"))
    for row in rows:
        row["name"] = re.sub(r"\\x(..)", lambda m: chr(int(m[1], 16)), row["name"])
        stored = np.fromfile(folder / row["file"], QNN_TYPES[int(row["data_type"])])
        stored = stored.reshape([int(size) for size in row["dimensions"].split("x")])
        if row["layout"] == "channels_last":
            stored = np.moveaxis(stored, -1, 1)
        row["values"] = stored.reshape(()) if row["onnx_shape"] == "scalar" else stored
    return {row["name"]: row for row in rows}
