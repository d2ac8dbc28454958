"""The results of contests, as Markdown. Each table is for one number of threads."""

import statistics

from bench.contest import Contest, Record
from bench.peers.runtimes import ONNX_RUNTIME, PEERS

ABSENT = "-"


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [f"| {' | '.join(cells)} |" for cells in [header, *rows]]
    lines.insert(1, "|---" * len(header) + "|")
    return "\n".join(lines)


def milliseconds(value: float) -> str:
    return f"{value:.2f}" if value < 10 else f"{value:.1f}"


def geometric_mean(ratios: list[float], form: str = ".2f") -> str:
    """Of the ratios that are positive, since no other has a logarithm."""
    positive = [ratio for ratio in ratios if ratio > 0]
    return format(statistics.geometric_mean(positive), form) if positive else ABSENT


def latency_table(contests: list[Contest], peak_gflops: float) -> str:
    """`peak_gflops` is that of all the cores in use."""
    header = [
        "Workload",
        "tensortap, ms",
        "Fastest correct peer",
        "Its ms",
        "Speed-up by minima",
        "By medians",
        "Share of peak",
    ]
    rows, by_minima, by_medians, shares = [], [], [], []
    for contest in contests:
        own = contest.ours
        correct = contest.correct_peers()
        comparison = [ABSENT] * 4
        if correct:
            fastest = min(correct, key=lambda name: correct[name].min_ms)
            by_minima.append(correct[fastest].min_ms / own.min_ms)
            by_medians.append(min(peer.median_ms for peer in correct.values()) / own.median_ms)
            comparison = [
                PEERS[fastest].title,
                milliseconds(correct[fastest].min_ms),
                f"{by_minima[-1]:.2f}",
                f"{by_medians[-1]:.2f}",
            ]
        shares.append(1000 * contest.gflop / own.min_ms / peak_gflops)
        rows.append([contest.workload, milliseconds(own.min_ms), *comparison, f"{shares[-1]:.0%}"])
    means = [geometric_mean(by_minima), geometric_mean(by_medians), geometric_mean(shares, ".0%")]
    return table(header, [*rows, ["Geometric mean", "", "", "", *means]])


def outcome(record: Record) -> str:
    if not record.timings:
        return "fails"
    if not record.is_correct:
        return f"wrong ({record.max_rel_err:.1g})"
    return f"{milliseconds(record.min_ms)} ({record.max_rel_err:.0e})"


def runtime_table(contests: list[Contest]) -> str:
    """Every runtime's least time, and its relative error."""
    header = ["Workload", "tensortap", *(PEERS[name].title for name in contests[0].peers)]
    rows = [
        [contest.workload, outcome(contest.ours), *map(outcome, contest.peers.values())]
        for contest in contests
    ]
    return table(header, rows)


def start_table(contests: list[Contest]) -> str:
    """Loading plus the first run, and peak memory above the baseline, beside ONNX Runtime's."""
    header = [
        "Workload",
        "Load and first run, ms",
        "ONNX Runtime's",
        "Ratio",
        "Memory, MB",
        "ONNX Runtime's",
        "Ratio",
    ]
    rows, start_ratios, memory_ratios = [], [], []
    for contest in contests:
        own = contest.ours
        peer = contest.peers.get(ONNX_RUNTIME.name)
        start = [f"{own.start_ms:.0f}", ABSENT, ABSENT]
        memory = [f"{own.memory_mb:.1f}", ABSENT, ABSENT]
        if peer and peer.timings:
            start_ratios.append(own.start_ms / peer.start_ms)
            memory_ratios.append(own.memory_mb / peer.memory_mb)
            start[1:] = [f"{peer.start_ms:.0f}", f"{start_ratios[-1]:.2f}"]
            memory[1:] = [f"{peer.memory_mb:.1f}", f"{memory_ratios[-1]:.2f}"]
        rows.append([contest.workload, *start, *memory])
    means = ["", "", geometric_mean(start_ratios), "", "", geometric_mean(memory_ratios)]
    return table(header, [*rows, ["Geometric mean", *means]])
