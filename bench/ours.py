"""Checks and times tensortap on a workload."""

import dataclasses
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from bench.programs import PROGRAM, report_of
from bench.timing import Timing
from bench.workloads import Workload

NAME = "tensortap"
FLOAT_LIMIT = 1e-3
QUANTISED_LIMIT = 0.1


class WrongAnswer(Exception):
    pass


def checked_error(workload: Workload, threads: int) -> float:
    """The relative error on the timed data set. Raises WrongAnswer if it is over the limit."""
    limit = QUANTISED_LIMIT if workload.is_quantised else FLOAT_LIMIT
    with tempfile.TemporaryDirectory() as scratch:
        # `test` runs every data set of a case, so it is given a case with only this one.
        workload.link_model(Path(scratch))
        Path(scratch, "test_data_set_0").symlink_to(workload.data_set)
        flags = ["--threads", str(threads), "--max-error", str(limit), "--json"]
        done = subprocess.run([PROGRAM, "test", scratch, *flags], stdout=subprocess.PIPE)
    if not done.stdout:
        raise WrongAnswer(f"{workload.name}: tensortap ended with status {done.returncode}")
    (outcome,) = json.loads(done.stdout)["cases"]
    if outcome["result"] != "passed":
        raise WrongAnswer(f"{workload.name} at {threads} thread(s): {outcome['message']}")
    return outcome["max_error"]


def bench(workload: Workload, *flags: object) -> Any:
    data_set = ["--data-set", workload.number]
    return report_of(PROGRAM, "bench", workload.folder, *data_set, "--json", *flags)


def count_gflop(workload: Workload, threads: int) -> float:
    return bench(workload, "--threads", threads, "--profile", "--runs", 1)["gflop"]


def measure(workload: Workload, threads: int, seconds: float) -> Timing:
    report = bench(workload, "--threads", threads, "--seconds", seconds)
    return Timing(**{field.name: report[field.name] for field in dataclasses.fields(Timing)})
