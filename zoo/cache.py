"""Where built and downloaded things are kept."""

import os
from pathlib import Path


def cache() -> Path:
    """The same folder that scripts/env.sh chooses."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("TENSORTAP_CACHE") or caches / "tensortap").absolute()
