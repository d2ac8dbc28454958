"""The keywords that choose a target. They follow the program's flags."""

import difflib
import os
import sys
import time
from collections.abc import Mapping, Sequence
from ctypes import c_int64, sizeof
from typing import Any, Literal, TypedDict

from tensortap._errors import InvalidError
from tensortap._library import Handle, Path, encode, lib, printable
from tensortap._model import Model
from tensortap._places import packaged_qnn
from tensortap._structs import (
    OnProgress,
    tap_bucket,
    tap_feed,
    tap_ints,
    tap_options,
    tap_override_file,
    tap_pad,
)


class Options(TypedDict, total=False):
    device: str | None
    backend: Literal["cpu", "qnn", "reference"] | None
    precision: Literal["fp32", "fp16"] | None
    weights: Literal["int8", "int4"] | None
    threads: int | None
    isa: str | None
    soc: str | int | None
    qnn_path: Path | None
    overrides: Path | None
    no_fallback: bool
    no_workarounds: bool
    no_check: bool
    no_fusion: bool
    force_resize: bool
    max_plans: int
    max_plan_bytes: int
    htp_performance_mode: str | None
    htp_graph_finalization_optimization_mode: int
    vtcm_mb: int
    hvx_threads: int
    max_context_mb: int
    fix: Mapping[str, object] | None
    buckets: Mapping[str, Sequence[int]] | None
    pad: Mapping[str, float] | None


CHOICES = {"precision": {"fp32": 1, "fp16": 10}, "weights": {"int8": 3, "int4": 22}}
TEXTS = {"device", "backend", "isa", "soc", "qnn_path", "htp_performance_mode"}


class Progress:
    """Says every second on standard error how far a transfer to a device has come."""

    def __init__(self) -> None:
        self._shown = 0.0

    def __call__(self, _user: int, name: bytes, sent: int, size: int) -> None:
        now = time.monotonic()
        if sent and now - self._shown < 1:
            return
        self._shown = now
        if sent:
            print(
                f"tensortap: sending {printable(name)}: {sent >> 20} of {size >> 20} MB",
                file=sys.stderr,
            )


class Target:
    """A tap_options, with the memory that it points to."""

    def __init__(self, options: Options, model: Model) -> None:
        self._model = model
        self.struct = tap_options(sizeof(tap_options), hide_qnn_output=True)
        self._overrides: Handle | None = None
        for name, value in options.items():
            if name not in Options.__annotations__:
                nearest = difflib.get_close_matches(name, Options.__annotations__, 1, 0)[0]
                raise TypeError(f"unknown keyword {name!r}; the nearest is {nearest!r}")
            if value is not None:
                self._set(name, value)
        if self.struct.device:
            self.struct.transfer_observer.on_progress = OnProgress(Progress())
        if not self.struct.qnn_path and (folder := packaged_qnn()):
            self.struct.qnn_path = encode(folder)

    def _set(self, name: str, value: Any) -> None:
        if name == "overrides":
            self._load_overrides(value)
        elif name == "fix":
            self._fixed = {key: self._model.tensor_for(key, each) for key, each in value.items()}
            feeds = [tap_feed(encode(key), each.address) for key, each in self._fixed.items()]
            self.struct.fixed, self.struct.fixed_count = (tap_feed * len(feeds))(*feeds), len(feeds)
        elif name == "buckets":
            lists = [
                tap_bucket(encode(key), tap_ints((c_int64 * len(sizes))(*sizes), len(sizes)))
                for key, sizes in value.items()
            ]
            self.struct.buckets = (tap_bucket * len(lists))(*lists)
            self.struct.bucket_count = len(lists)
        elif name == "pad":
            pads = [tap_pad(encode(key), filler) for key, filler in value.items()]
            self.struct.pads, self.struct.pad_count = (tap_pad * len(pads))(*pads), len(pads)
        elif name in CHOICES:
            if value not in CHOICES[name]:
                raise InvalidError(f"{name} takes {' or '.join(CHOICES[name])}, not {value!r}")
            setattr(self.struct, name, CHOICES[name][value])
        elif name in TEXTS:
            setattr(
                self.struct, name, encode(value if isinstance(value, os.PathLike) else str(value))
            )
        else:
            setattr(self.struct, name, value)
            if getattr(self.struct, name) != value:  # ctypes wraps round in silence
                raise InvalidError(f"{name} cannot be {value!r}")

    def _load_overrides(self, path: Path) -> None:
        self._overrides = Handle(
            lib.tap_override_file_load, lib.tap_override_file_free, encode(path)
        )
        file = tap_override_file.from_address(self._overrides.address)
        self.struct.overrides, self.struct.override_count = file.overrides, file.count
