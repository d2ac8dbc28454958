"""Where built and downloaded things are kept."""

import fcntl
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


def cache() -> Path:
    """The same folder that scripts/env.sh chooses."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("TENSORTAP_CACHE") or caches / "tensortap").absolute()


def cached(name: str, build: Callable[[Path], None]) -> Path:
    """The path of a file or folder of the zoo, which `build` first makes if it is not there."""
    path = cache() / "zoo" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f".{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # tests run side by side
        if not path.exists():
            build(path)
    return path


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """An empty folder that becomes `folder` once it is complete."""
    staging = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    yield staging
    staging.rename(folder)
