"""Runs the builders in zoo/exported in an environment of their own, made on first need.

PyTorch is large and few tests need it, so the ordinary environment does without.
"""

import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from zoo.cache import cache
from zoo.inputs import Builder, Feed

ROOT = Path(__file__).parents[1]
CONDA_PACKAGES = ["python=3.11", "pip", "pytorch-cpu=2.13.0", "timm"]


def run(*words: str | Path) -> None:
    """Standard output is kept for the folders that `python -m zoo` prints."""
    subprocess.run(words, cwd=ROOT, stdout=sys.__stderr__, check=True)


def torch_python() -> Path:
    prefix = cache() / "torch"
    python = prefix / "bin" / "python"
    # FunASR is installed last, so an interrupted set-up is taken up again.
    if any(prefix.glob("lib/python*/site-packages/funasr-*.dist-info")):
        return python
    if not shutil.which("micromamba"):
        raise RuntimeError(
            f"This model is exported from PyTorch, and making that environment in {prefix} needs "
            "micromamba, which is not on the PATH. Install micromamba and try again."
        )
    channels = ["--override-channels", "--channel", "conda-forge"]
    run("micromamba", "create", "--yes", "--quiet", "--prefix", prefix, *channels, *CONDA_PACKAGES)
    run(python, "-m", "pip", "install", "--quiet", "-r", "requirements/torch.txt")
    run(python, "-m", "pip", "install", "--quiet", "--no-deps", "-r", "requirements/funasr.txt")
    return python


def build_exported(module: str, function: str, path: Path) -> list[Feed]:
    with tempfile.TemporaryDirectory() as tmp:
        run(torch_python(), "-m", "zoo.exported", module, function, path.absolute(), tmp)
        return [dict(np.load(file)) for file in sorted(Path(tmp).iterdir())]


def exported(module: str, function: str) -> Builder:
    """Stands in for a builder in zoo/exported, which only the other environment can import."""
    return partial(build_exported, module, function)
