"""The release build's programs."""

import json
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parent.parent
PROGRAM = ROOT / "build/release/bin/tensortap"
PEAK = ROOT / "build/release/bin/peak"
STRIPPED_CORE = ROOT / "build/release/lib/libstripped_core.so"


def report_of(*command: object) -> Any:
    """Runs a command that must succeed, and parses the JSON that it prints."""
    return json.loads(subprocess.check_output([str(word) for word in command]))
