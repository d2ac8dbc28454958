"""Runs a peer's process, which may well crash or hang."""

import resource
import signal
import subprocess
from pathlib import Path

TIMEOUT_SECONDS = 300
MOST_DATA_BYTES = 8 * 2**30
STOPPED_FROM_OUTSIDE = (-signal.SIGINT, -signal.SIGTERM, -signal.SIGKILL)


class PeerFailure(Exception):
    """The peer gave no result this time."""


class CannotRun(PeerFailure):
    """The peer refused the model or crashed on it, and would again."""


def limit_memory() -> None:
    """ncnn's converter would take all of the machine's memory for some models."""
    _, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if hard == resource.RLIM_INFINITY or hard > MOST_DATA_BYTES:
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_DATA_BYTES, hard))


def call(command: list[str], folder: Path) -> None:
    """Runs `command` in `folder`, keeping only the end of its output, for a failure's message."""
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            timeout=TIMEOUT_SECONDS,
            capture_output=True,
            errors="replace",
            preexec_fn=limit_memory,
        )
    except subprocess.TimeoutExpired:
        raise PeerFailure(f"no result after {TIMEOUT_SECONDS} s") from None
    if done.returncode in STOPPED_FROM_OUTSIDE:
        raise PeerFailure(f"stopped by signal {-done.returncode}")
    if done.returncode:
        last_line = (done.stdout + done.stderr).strip().rpartition("\n")[2]
        raise CannotRun(f"exit status {done.returncode}: {last_line[-200:]}")
