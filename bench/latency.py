"""Latency beside ONNX Runtime. The two take turns, so that a busy machine slows both alike."""

import argparse
import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from zoo.catalogue import BUILDERS, case

PROGRAM = Path(__file__).parent.parent / "build/release/bin/tensortap"


def report_of(*command: object) -> Any:
    return json.loads(subprocess.check_output([str(word) for word in command]))


def compare(name: str, threads: int, rounds: int, seconds: float) -> str:
    """One row of the table. A wrong answer from tensortap stops the benchmark."""
    folder = case(name)
    checked = report_of(
        PROGRAM, "test", folder, "--threads", threads, "--max-error", 1e-4, "--json"
    )
    settings = [folder, "--threads", threads, "--seconds", seconds]
    ours, theirs = [], []
    for _ in range(rounds):
        ours.append(report_of(PROGRAM, "bench", *settings, "--json"))
        theirs.append(report_of(sys.executable, "-m", "bench.peer", *settings))
    medians = [statistics.median(r["median_ms"] for r in side) for side in (ours, theirs)]
    minima = [min(r["min_ms"] for r in side) for side in (ours, theirs)]
    cells = [
        name,
        str(threads),
        f"{medians[0]:.1f}",
        f"{medians[1]:.1f}",
        f"{medians[0] / medians[1]:.2f}",
        f"{minima[0] / minima[1]:.2f}",
        f"{checked['cases'][0]['max_error']:.0e} / {theirs[0]['max_error']:.0e}",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=BUILDERS, default=["resnet18", "minilm"])
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--seconds", type=float, default=1, help="for each side of each round")
    args = parser.parse_args()
    print(
        "| Model | Threads | tensortap, ms | ONNX Runtime, ms | Ratio | Ratio of minima | Errors |"
    )
    print("|---|---|---|---|---|---|---|")
    for name in args.models:
        for threads in args.threads:
            print(compare(name, threads, args.rounds, args.seconds), flush=True)


if __name__ == "__main__":
    main()
