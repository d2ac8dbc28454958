"""Latency, start and memory beside other CPU runtimes, as Markdown. A wrong answer stops it.

A speed-up is the fastest correct peer's time over tensortap's. The share of peak counts direct
multiply-adds against the FP32 rate, so Winograd and integer kernels may exceed 100%.
"""

import argparse
import dataclasses
import json
import os
import sys
from importlib import metadata
from pathlib import Path

from bench import ours
from bench.contest import Contest, hold_contest
from bench.peers.runtimes import PEERS
from bench.programs import CORE, PEAK, report_of, stripped_size
from bench.tables import latency_table, runtime_table, start_table
from bench.workloads import STANDARD, locate, read_workload


@dataclasses.dataclass
class Results:
    versions: dict[str, str]  # of the peers
    cores: int
    core_library_bytes: int
    peak_gflops: float = 0  # of one core
    contests: list[Contest] = dataclasses.field(default_factory=list)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--models",
        nargs="+",
        default=STANDARD,
        metavar="MODEL[:DATA_SET]",
        help="names in the zoo, or case folders",
    )
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.5, help="for each turn of each round")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the raw results")
    args = parser.parse_args()
    if min(args.rounds, *args.threads) < 1 or args.seconds < 0:
        parser.error("--rounds and --threads must be positive, and --seconds not negative")
    try:
        args.models = [locate(text) for text in args.models]
        args.peers = {name: PEERS[name].version() for name in args.peers}
    except ValueError as error:
        parser.error(str(error))
    except metadata.PackageNotFoundError as error:
        parser.error(f"{error.name} is not installed; run 'scripts/setup.sh peers', or use --peers")
    return args


def save(results: Results, path: Path) -> None:
    # JSON has no infinity, which is the error of an output that cannot be compared.
    plain = json.loads(json.dumps(dataclasses.asdict(results)), parse_constant=lambda _: None)
    path.write_text(json.dumps(plain, indent=1) + "\n")


def show_progress(contest: Contest) -> None:
    times = [f"{ours.NAME} {contest.ours.min_ms:.2f} ms"]
    times += [f"{name} {peer.min_ms:.2f}" for name, peer in contest.correct_peers().items()]
    print(f"{contest.workload}, {contest.threads} thread(s): {', '.join(times)}", file=sys.stderr)
    for name, peer in contest.peers.items():
        if peer.failure:
            print(f"  {name} fails: {peer.failure}", file=sys.stderr)


def print_results(results: Results) -> None:
    versions = [f"{PEERS[name].title} {version}" for name, version in results.versions.items()]
    print(f"Peers: {', '.join(versions) or 'none'}.")
    print(f"The FMA peak is {results.peak_gflops:.0f} GFLOPS on each of {results.cores} core(s).")
    print(f"The stripped core library is {results.core_library_bytes / 2**20:.2f} MB.")
    for threads in sorted({contest.threads for contest in results.contests}):
        contests = [contest for contest in results.contests if contest.threads == threads]
        peak_gflops = results.peak_gflops * min(threads, results.cores)
        sections = {
            "Latency": latency_table(contests, peak_gflops),
            "Each runtime's least ms and relative error": runtime_table(contests),
            "Start, and peak memory above the baseline": start_table(contests),
        }
        for title, table in sections.items():
            print(f"\n### {title}, {threads} thread{'s' if threads > 1 else ''}\n\n{table}")


def main() -> None:
    args = parse_arguments()
    results = Results(args.peers, len(os.sched_getaffinity(0)), stripped_size(CORE))
    for location in args.models:
        workload = read_workload(*location)
        # Like the times, the peak is the best of measurements spread over the run.
        results.peak_gflops = max(results.peak_gflops, report_of(PEAK)["fma_gflops"])
        for threads in args.threads:
            try:
                contest = hold_contest(
                    workload, list(args.peers), threads, args.rounds, args.seconds
                )
            except ours.WrongAnswer as error:
                sys.exit(f"The benchmark stops at a wrong answer. {error}")
            results.contests.append(contest)
            show_progress(contest)
            if args.json:
                save(results, args.json)
    print_results(results)


if __name__ == "__main__":
    main()
