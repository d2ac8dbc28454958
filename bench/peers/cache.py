"""Keeps each peer's converted models, and notes of what it cannot run, in the cache's `peers`.

An entry serves one version of a peer and one state of a workload's files. Delete it to try again.
"""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bench.peers.process import CannotRun, call
from bench.peers.runtimes import Peer
from bench.workloads import Workload
from zoo.cache import cache


def entry_of(peer: Peer, workload: Workload) -> Path:
    digest = hashlib.sha256()
    for path in [*workload.model_files(), *sorted(workload.data_set.iterdir())]:
        facts = path.stat()
        digest.update(f"{path} {facts.st_size} {facts.st_mtime_ns}\n".encode())
    name = f"{workload.folder.name}-{workload.number}-{digest.hexdigest()[:12]}"
    entry = cache() / "peers" / f"{peer.name}-{peer.version()}" / name
    entry.mkdir(parents=True, exist_ok=True)
    return entry


@contextmanager
def remembering_failure(note: Path) -> Iterator[None]:
    """Saves a CannotRun from the block in `note`, and raises a saved one without running it."""
    if note.exists():
        raise CannotRun(note.read_text())
    try:
        yield
    except CannotRun as failure:
        note.write_text(str(failure))
        raise


def convert(peer: Peer, workload: Workload, entry: Path) -> None:
    """Puts the peer's own form of the model in `entry`, unless it is there or there is none."""
    if not peer.converter or all((entry / name).exists() for name in peer.converted_files):
        return
    with (
        remembering_failure(entry / "cannot-convert.txt"),
        tempfile.TemporaryDirectory(dir=entry) as scratch,
    ):
        workload.link_model(Path(scratch))
        call(peer.converter(list(workload.inputs.values())), Path(scratch))
        for name in peer.converted_files:
            if not Path(scratch, name).exists():  # MNN's converter exits with 0 even so
                raise CannotRun(f"the converter wrote no {name}")
            Path(scratch, name).rename(entry / name)
