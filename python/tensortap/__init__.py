"""Runs ONNX and MNN models on a CPU or a Snapdragon NPU, and names the layer that went wrong."""

from tensortap._compiler import compile
from tensortap._debugger import compare, debug
from tensortap._errors import (
    BackendError,
    ConversionWarning,
    DeviceError,
    DeviceWarning,
    Error,
    FileError,
    InvalidError,
    OutOfMemoryError,
    ShortfallWarning,
    UncheckedWarning,
    UnsupportedError,
)
from tensortap._library import version as _version
from tensortap._model import Port, convert
from tensortap._profiler import Layer, Profile, profile
from tensortap._quantizer import Findings, evaluate, quantize
from tensortap._report import Culprit, Fix, Report
from tensortap._session import Placement, SelfCheck, Session

__version__ = _version()

__all__ = [
    "BackendError",
    "ConversionWarning",
    "Culprit",
    "DeviceError",
    "DeviceWarning",
    "Error",
    "FileError",
    "Findings",
    "Fix",
    "InvalidError",
    "Layer",
    "OutOfMemoryError",
    "Placement",
    "Port",
    "Profile",
    "Report",
    "SelfCheck",
    "Session",
    "ShortfallWarning",
    "UncheckedWarning",
    "UnsupportedError",
    "compare",
    "compile",
    "convert",
    "debug",
    "evaluate",
    "profile",
    "quantize",
]
