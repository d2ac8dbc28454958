"""What tensortap adds to the QNN library's own time, and preparing beside ONNX Runtime's provider.

The library is the host emulator, so none of this says how fast an NPU is.
"""

import argparse
import statistics
import subprocess

from bench import npu_peer
from bench.programs import PLAN_PROBE, PROGRAM, ROOT, report_of
from bench.tables import table
from zoo.catalogue import BUILDERS, case

MODELS = ["resnet18", "pplcnet", "minilm", "resnet18-qdq-u8u8"]
CHECKED = ["resnet18", "resnet50", "pplcnet", "mobilenetv2-random", "minilm", "silero-vad"]
MOST_ADDED_BY_CHECK = 0.3
SMALL_MODEL = ROOT / "examples/small_cnn.onnx"
CYCLES = 200


def compare(name: str, rounds: int) -> list[str]:
    folder = case(name)
    bench = [PROGRAM, "bench", folder, "--backend", "qnn", "--no-fallback", "--runs", 1, "--json"]
    ours, theirs = [], []
    for _ in range(rounds):
        ours.append(report_of(*bench)["load_ms"])
        theirs.append(npu_peer.run_all([folder / "test_data_set_0"])[0]["prepare_ms"])
    profiled = report_of(*bench, "--profile")
    inside = sum(row["ms"] for row in profiled["profile"] if row["backend"] == "qnn")
    medians = [statistics.median(side) for side in (ours, theirs)]
    return [
        name,
        f"{medians[0]:.0f}",
        f"{medians[1]:.0f}",
        f"{medians[0] / medians[1]:.2f}",
        f"{1 - inside / profiled['median_ms']:.2%}",
    ]


def cost_of_check(name: str, rounds: int) -> tuple[float, float]:
    """The times of preparing and of the self-check's first comparison, in ms."""
    bench = [PROGRAM, "bench", case(name), "--backend", "qnn", "--runs", 1, "--json"]
    reports = [report_of(*bench) for _ in range(rounds)]
    checks = [report["self_check"] for report in reports]
    if any(check["mended"] for check in checks):
        raise SystemExit(f"the self-check moved nodes of {name}")
    return (
        statistics.median(report["load_ms"] for report in reports),
        statistics.median(check["ms"] for check in checks),
    )


def print_cost_of_check(names: list[str], rounds: int) -> None:
    times = {name: cost_of_check(name, rounds) for name in names}
    rows = [
        [name, f"{load:.0f}", f"{check:.0f}", f"{check / load:.0%}"]
        for name, (load, check) in times.items()
    ]
    added = statistics.geometric_mean(1 + check / load for load, check in times.values()) - 1
    rows.append(["Geometric mean", "", "", f"{added:.0%}"])
    print("\n" + table(["Model", "Preparing, ms", "Self-check, ms", "It adds"], rows), flush=True)
    if added > MOST_ADDED_BY_CHECK:
        raise SystemExit(f"the self-check adds more than {MOST_ADDED_BY_CHECK:.0%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=BUILDERS, default=MODELS)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    header = [
        "Model",
        "Preparing, ms",
        "ONNX Runtime's, ms",
        "Ratio",
        "Run time outside the library",
    ]
    print(table(header, [compare(name, args.rounds) for name in args.models]), flush=True)
    print_cost_of_check(CHECKED, args.rounds)
    probe = [str(PLAN_PROBE), "cycles", str(SMALL_MODEL), str(CYCLES)]
    memory = [int(kilobytes) / 1024 for kilobytes in subprocess.check_output(probe).split()]
    shown = ", ".join(f"{memory[cycle - 1]:.1f} MB after {cycle}" for cycle in (10, 100, CYCLES))
    print(f"\nMemory over cycles of load, open, run and close: {shown}")


if __name__ == "__main__":
    main()
