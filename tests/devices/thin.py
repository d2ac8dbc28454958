"""Directs the library of tests/faults/thin_qnn.c."""

import os
from pathlib import Path

from tests.e2e.program import ROOT

BUILT = ROOT / "build/release/lib"
SM8650 = "57 8 75"


class Thin:
    """A folder of Qualcomm's libraries, with the thin one in front."""

    def __init__(self, folder):
        real = Path(os.environ["TENSORTAP_QNN_PATH"])
        self.folder = folder / "thin"
        self.folder.mkdir()
        (self.folder / "libQnnHtp.so").symlink_to(BUILT / "libthin_qnn.so")
        (self.folder / "libQnnSystem.so").symlink_to(real / "libQnnSystem.so")
        (folder / "thin.libs").symlink_to(real.with_suffix(".libs"))
        self.log = folder / "thin.log"
        self._always = {
            "TENSORTAP_QNN_PATH": str(self.folder),
            "THIN_REAL": str(real / "libQnnHtp.so"),
            "THIN_LOG": str(self.log),
            "LD_LIBRARY_PATH": f"{BUILT}:{real.with_suffix('.libs')}",
        }

    def env(self, **directions):
        """Also empties the log."""
        self.log.write_text("")
        return self._always | {f"THIN_{name.upper()}": text for name, text in directions.items()}

    def lines(self, kind):
        """The rest of each line of the log that starts with this word."""
        lines = self.log.read_text().splitlines()
        assert not [line for line in lines if line.startswith("misuse")]
        return [line.partition(" ")[2] for line in lines if line.split()[0] == kind]
