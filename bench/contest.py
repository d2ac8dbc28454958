"""tensortap and the peers on one workload. They take turns, so a busy machine slows all alike."""

import statistics
from dataclasses import dataclass, field

from bench import ours
from bench.peers import driver
from bench.peers.process import PeerFailure
from bench.peers.runtimes import ONNX_RUNTIME, PEERS
from bench.timing import Timing
from bench.workloads import Workload

PEER_LIMIT = 0.1  # a peer's time counts only if its relative error is below this
CONTENDER_RATIO = 1.3  # a peer further than this behind the best one is timed only once


@dataclass
class Record:
    """One runtime's rounds."""

    timings: list[Timing] = field(default_factory=list)
    max_rel_err: float = 0
    failure: str | None = None

    @property
    def is_correct(self) -> bool:
        return bool(self.timings) and self.max_rel_err < PEER_LIMIT

    @property
    def min_ms(self) -> float:
        return min(timing.min_ms for timing in self.timings)

    @property
    def median_ms(self) -> float:
        return statistics.median(timing.median_ms for timing in self.timings)

    @property
    def start_ms(self) -> float:
        return statistics.median(timing.load_ms + timing.first_ms for timing in self.timings)

    @property
    def memory_mb(self) -> float:
        return statistics.median(timing.peak_rss_mb - timing.base_rss_mb for timing in self.timings)


@dataclass
class Contest:
    workload: str
    threads: int
    gflop: float
    ours: Record
    peers: dict[str, Record]

    def correct_peers(self) -> dict[str, Record]:
        return {name: record for name, record in self.peers.items() if record.is_correct}


def contenders(contest: Contest) -> list[str]:
    """The peers worth timing again. ONNX Runtime always is, for its start and its memory."""
    correct = contest.correct_peers()
    best_ms = min((record.min_ms for record in correct.values()), default=0)
    return [
        name
        for name, record in correct.items()
        if name == ONNX_RUNTIME.name or record.min_ms <= CONTENDER_RATIO * best_ms
    ]


def take_turn(contest: Contest, name: str, workload: Workload, seconds: float) -> None:
    if name == ours.NAME:
        contest.ours.timings.append(ours.measure(workload, contest.threads, seconds))
        return
    record = contest.peers[name]
    if record.failure:
        return
    try:
        timing, error = driver.measure(PEERS[name], workload, contest.threads, seconds)
    except PeerFailure as failure:
        record.failure = str(failure)
        return
    record.timings.append(timing)
    record.max_rel_err = max(record.max_rel_err, error)


def hold_contest(
    workload: Workload, peers: list[str], threads: int, rounds: int, seconds: float
) -> Contest:
    """Each turn is a new process that is timed for `seconds`. Raises ours.WrongAnswer."""
    own = Record(max_rel_err=ours.checked_error(workload, threads))
    gflop = ours.count_gflop(workload, threads)
    contest = Contest(workload.name, threads, gflop, own, {name: Record() for name in peers})
    # Converting can take minutes, so it must not come between two turns.
    for name, record in contest.peers.items():
        try:
            driver.prepare(PEERS[name], workload)
        except PeerFailure as failure:
            record.failure = str(failure)

    rivals = peers
    for number in range(rounds):
        # Our turn in the middle is close to every other, and reversing evens out a steady drift.
        middle = len(rivals) // 2
        order = [*rivals[:middle], ours.NAME, *rivals[middle:]]
        for name in reversed(order) if number % 2 else order:
            take_turn(contest, name, workload, seconds)
        if number == 0:
            rivals = contenders(contest)
    return contest
