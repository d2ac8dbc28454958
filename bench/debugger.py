"""What the debugger costs on the NPU's emulator: target builds, and time beside a plain run."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

from bench.programs import PROGRAM, ROOT
from bench.tables import table
from zoo.catalogue import case

FAULTY = ROOT / "examples/spectrometer"


def timed(command: str, model: Path, *flags: str) -> tuple[float, bytes]:
    with tempfile.TemporaryDirectory() as folder:
        words = [str(PROGRAM), command, str(model), "--backend", "qnn", "--json", "-o", folder]
        start = time.perf_counter()
        done = subprocess.run([*words, *flags], capture_output=True)
        seconds = time.perf_counter() - start
    if done.returncode > 1:
        raise RuntimeError(done.stderr.decode())
    return seconds, done.stdout


def measure(model: Path, *flags: str) -> list[str]:
    plain, _ = timed("run", model, *flags)
    seconds, output = timed("debug", model, *flags)
    report = json.loads(output)
    return [model.name, report["verdict"], str(report["target_builds"]), f"{seconds / plain:.1f}"]


def main() -> None:
    header = ["Model", "Verdict", "Target builds", "Time over that of `run`"]
    print(table(header, [measure(case("resnet18")), measure(FAULTY, "--no-workarounds")]))


if __name__ == "__main__":
    main()
