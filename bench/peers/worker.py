"""Times one peer as `tensortap bench` times tensortap: `python -m bench.peers.worker PEER FOLDER`.

Reads a pickled Job from FOLDER/job, and pickles a Timing and the outputs to FOLDER/result. The
baseline of memory holds Python, the peer's library and the inputs.
"""

import importlib
import pickle
import statistics
import sys
import time
from pathlib import Path

from bench.peers.runtimes import PEERS, Job, Run
from bench.timing import Timing

LEAST_RUNS = 3


def memory_mb(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    (line,) = [line for line in lines if line.startswith(f"{field}:")]
    return int(line.split()[1]) / 1024


def now_ms() -> float:
    return 1000 * time.perf_counter()


def time_runs(run: Run, least: int, budget_ms: float) -> list[float]:
    times: list[float] = []
    end = now_ms() + budget_ms
    while len(times) < least or now_ms() < end:
        start = now_ms()
        run()
        times.append(now_ms() - start)
    return times


def main() -> None:
    peer = PEERS[sys.argv[1]]
    folder = Path(sys.argv[2])
    with (folder / "job").open("rb") as file:
        job: Job = pickle.load(file)
    library = importlib.import_module(peer.packages[0])
    base_rss_mb = memory_mb("VmRSS")

    start = now_ms()
    run = peer.load(library, job)
    load_ms = now_ms() - start
    (first_ms,) = time_runs(run, 1, 0)
    budget_ms = 1000 * job.seconds
    time_runs(run, 0, budget_ms / 5 - first_ms)
    times = time_runs(run, LEAST_RUNS, budget_ms)

    timing = Timing(
        min_ms=min(times),
        median_ms=statistics.median(times),
        runs=len(times),
        load_ms=load_ms,
        first_ms=first_ms,
        base_rss_mb=base_rss_mb,
        peak_rss_mb=memory_mb("VmHWM"),
    )
    (folder / "result").write_bytes(pickle.dumps((timing, run())))


if __name__ == "__main__":
    main()
