"""Runs one builder, and saves the inputs that it returns as numbered .npz files."""

import argparse
import importlib
from pathlib import Path

import numpy as np

parser = argparse.ArgumentParser(prog="python -m zoo.exported", description=__doc__)
parser.add_argument("module")
parser.add_argument("function")
parser.add_argument("model", type=Path, help="the ONNX file to write")
parser.add_argument("feeds", type=Path, help="the folder for the inputs")
arguments = parser.parse_args()
builder = getattr(importlib.import_module(f"zoo.exported.{arguments.module}"), arguments.function)
for number, feed in enumerate(builder(arguments.model)):
    np.savez(arguments.feeds / f"{number:03}.npz", **feed)
