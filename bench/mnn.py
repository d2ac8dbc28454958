"""Latency on .mnn files beside MNN itself, and beside our own on their ONNX originals."""

import argparse
import statistics
import sys

from bench import ours
from bench.contest import hold_contest
from bench.peers.runtimes import MNN
from bench.workloads import Workload, locate, read_workload
from zoo.catalogue import case
from zoo.data_sets import read_tensors
from zoo.mnn.cases import CONVERSIONS


def workload_of(name: str) -> Workload:
    data_set = case(name) / "test_data_set_0"
    inputs, expected = read_tensors(data_set, "input"), read_tensors(data_set, "output")
    return Workload(name, data_set.parent, 0, inputs, expected, {}, is_quantised=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=CONVERSIONS, default=list(CONVERSIONS))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.5, help="for each turn of each round")
    args = parser.parse_args()
    print(f"MNN {MNN.version()}, {args.threads} thread(s).\n")
    print("| File | tensortap ms | MNN ms | Speed-up | Over the original | Memory over MNN's |")
    print("|---|---|---|---|---|---|")
    speed_ups = []
    for name in args.models:
        contest = hold_contest(
            workload_of(name), [MNN.name], args.threads, args.rounds, args.seconds
        )
        own, peer = contest.ours, contest.peers[MNN.name]
        if not peer.is_correct:
            sys.exit(f"MNN fails on {name}: {peer.failure or 'its answer is wrong'}")
        original = read_workload(*locate(CONVERSIONS[name].original))
        timings = [ours.measure(original, args.threads, args.seconds) for _ in range(args.rounds)]
        speed_ups.append(peer.min_ms / own.min_ms)
        ratios = own.min_ms / min(t.min_ms for t in timings), own.memory_mb / peer.memory_mb
        figures = [own.min_ms, peer.min_ms, speed_ups[-1], *ratios]
        print(f"| {name} | {' | '.join(f'{x:.2f}' for x in figures)} |", flush=True)
    print(f"\nThe speed-ups' geometric mean is {statistics.geometric_mean(speed_ups):.2f}.")


if __name__ == "__main__":
    main()
