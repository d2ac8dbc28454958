"""The release build's programs."""

import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
PROGRAM = ROOT / "build/release/bin/tensortap"
PEAK = ROOT / "build/release/bin/peak"
PLAN_PROBE = ROOT / "build/release/bin/plan_probe"
CORE = ROOT / "build/release/lib/libtensortap.so"


def report_of(*command: object) -> Any:
    """Runs a command that must succeed, and parses the JSON that it prints."""
    return json.loads(subprocess.check_output([str(word) for word in command]))


def stripped_size(library: Path) -> int:
    with tempfile.NamedTemporaryFile() as copy:
        subprocess.run(["strip", "-o", copy.name, library], check=True)
        return Path(copy.name).stat().st_size
