"""Checks and times a peer on a workload."""

import pickle
import sys
import tempfile
from pathlib import Path

from bench.peers.cache import convert, entry_of, remembering_failure
from bench.peers.process import call
from bench.peers.runtimes import Job, Peer
from bench.programs import ROOT
from bench.tensors import relative_error
from bench.timing import Timing
from bench.workloads import Workload


def prepare(peer: Peer, workload: Workload) -> None:
    """Converts the model if the peer needs that. Raises PeerFailure."""
    if not workload.is_mnn:
        convert(peer, workload, entry_of(peer, workload))


def measure(peer: Peer, workload: Workload, threads: int, seconds: float) -> tuple[Timing, float]:
    """The timing and the relative error of one process, after `prepare`. Raises PeerFailure."""
    entry = entry_of(peer, workload)
    job = Job(
        model=workload.folder / "model.onnx",
        converted=workload.folder if workload.is_mnn else entry,
        inputs=workload.inputs,
        outputs=list(workload.expected),
        dims=workload.dims,
        threads=threads,
        seconds=seconds,
    )
    note = entry / f"cannot-run-on-{threads}-threads.txt"
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "job").write_bytes(pickle.dumps(job))
        with remembering_failure(note):
            call([sys.executable, "-m", "bench.peers.worker", peer.name, scratch], ROOT)
        timing, outputs = pickle.loads(Path(scratch, "result").read_bytes())
    return timing, relative_error(outputs, workload.expected.values())
