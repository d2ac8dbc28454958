"""Runs a model."""

import contextlib
import os
import threading
import warnings
import weakref
from collections.abc import Mapping, Sequence
from ctypes import byref
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from tensortap._arrays import Array, copy_out, is_usable_in_place, wrap
from tensortap._errors import DeviceWarning, Error, InvalidError
from tensortap._library import Handle, Path, decode, encode, lib, printable
from tensortap._model import Model, Port, describe
from tensortap._options import Options, Target
from tensortap._structs import tap_feed
from tensortap._taps import Choice, Taps

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class Placement:
    """Where a node ran, and why if that is not the chosen backend."""

    name: str
    op: str
    backend: str
    reason: str


@dataclass(frozen=True)
class SelfCheck:
    """What a session on the NPU has done to check itself against the CPU."""

    checks: int
    builds: int  # of graphs that were only tried
    seconds: float
    mended: dict[str, str]  # why each node was moved to the CPU


class Session:
    """A model on a target. Threads may share one, and then take turns.

    `model` is an .onnx file, a case folder, or a file's contents. `taps` chooses the tensors that
    each run leaves in `Session.taps`: True for all, or names and shell patterns.
    """

    def __init__(
        self, model: Path | bytes, *, taps: Choice = False, **options: "Unpack[Options]"
    ) -> None:
        self._model = Model(model)
        target = Target(options, self._model)
        self._fixed = set(options.get("fix") or ())
        self._taps = Taps(taps)
        target.struct.observer = self._taps.observer()
        self._handle = Handle(
            lib.tap_session_create,
            lib.tap_session_free,
            self._model,
            byref(target.struct),
            needs=(self._model, target),
        )
        self._output_names = [decode(port.name) for port in self._model.outputs]
        self._output_indices = {name: index for index, name in enumerate(self._output_names)}
        self._turn = threading.Lock()
        self._is_planned = False
        self._has_npu = bool(lib.tap_session_describe(self._handle)[0].soc)
        self._notice: bytes | None = None
        SESSIONS.add(self)

    def get_inputs(self) -> list[Port]:
        """The inputs that a run must be given."""
        ports = [describe(port) for port in self._model.inputs if not port.default_value]
        return [port for port in ports if port.name not in self._fixed]

    def get_overridable_initializers(self) -> list[Port]:
        """The inputs that have a default."""
        return [describe(port) for port in self._model.inputs if port.default_value]

    def get_outputs(self) -> list[Port]:
        return [describe(port) for port in self._model.outputs]

    @property
    def taps(self) -> dict[str, Array]:
        """The last run's tensors in the order produced, as the model means them."""
        return self._taps.arrays

    def placements(self) -> list[Placement]:
        """Where each node was in the last run, or will be in the first.

        A node is "unplanned" until then if shapes are open, or depend on data.
        """
        with self._turn:
            if not self._is_planned:
                self._plan()
            return [self._place(i) for i in range(lib.tap_model_node_count(self._model))]

    def self_check(self) -> SelfCheck | None:
        """None if the session does not check itself."""
        with self._turn:
            info = lib.tap_session_checks(self._handle)[0]
            mended = {
                decode(lib.tap_model_node(self._model, index)[0].name): decode(reason)
                for index in range(lib.tap_model_node_count(self._model))
                if (reason := lib.tap_session_mend(self._handle, index))
            }
            return SelfCheck(info.checks, info.builds, info.seconds, mended) if info.is_on else None

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, object],
        *,
        out: Mapping[str, Array] | None = None,
    ) -> list[Array]:
        """Gives the named outputs, or with None all of them, as new arrays.

        Inputs are read where they lie. An output that `out` names is written into that array
        instead, which may also be an input, as a KV cache is.
        """
        out = out or {}
        names = output_names or self._output_names
        indices = [self._output_index(name) for name in names]
        tensors = {name: self._model.tensor_for(name, value) for name, value in input_feed.items()}
        bound = {self._output_index(name): self._place_for(name, out[name]) for name in out}
        with self._turn:
            try:
                for index, tensor in bound.items():
                    lib.tap_session_bind_output(self._handle, index, tensor)
                self._run(tensors)
                return [
                    out[name] if name in out else self._output(index)
                    for name, index in zip(names, indices, strict=True)
                ]
            finally:
                for index in bound:
                    lib.tap_session_bind_output(self._handle, index, None)

    def _run(self, tensors: dict[str, Handle]) -> None:
        self._taps.arrays = {}
        self._is_planned = True
        try:
            lib.tap_session_run(self._handle, *as_feeds(tensors))
        except Error:
            failure, self._taps.failure = self._taps.failure, None
            if failure:
                raise failure from None
            raise
        notice = lib.tap_session_last_call(self._handle)[0].notice if self._has_npu else None
        if notice and notice != self._notice:
            self._notice = notice
            warnings.warn(printable(notice), DeviceWarning, stacklevel=3)

    def _plan(self) -> None:
        ports = [port for port in self._model.inputs if not port.default_value]
        shapes = [port.shape.dims[: port.shape.rank] for port in ports]
        is_open = any(port.shape.rank < 0 or not port.dtype for port in ports)
        if is_open or any(size < 0 for shape in shapes for size in shape):
            return
        if lib.tap_session_describe(self._handle)[0].stages == 1:
            zeros = {
                port.name: wrap(np.zeros(shape, port.dtype), port.name)
                for port, shape in zip(map(describe, ports), shapes, strict=True)
            }
            # An input whose values decide shapes may not take zeros.
            with contextlib.suppress(InvalidError):
                lib.tap_session_prepare(self._handle, *as_feeds(zeros))
            self._taps.arrays = {}
        self._is_planned = True

    def _output(self, index: int) -> Array:
        return copy_out(lib.tap_session_output(self._handle, index))

    def _output_index(self, name: str) -> int:
        if name not in self._output_indices:
            known = ", ".join(map(repr, self._output_names[:20]))
            raise InvalidError(f"the model has no output {name!r}; it gives {known}")
        return self._output_indices[name]

    @staticmethod
    def _place_for(name: str, array: Array) -> Handle:
        if not array.flags.writeable or not is_usable_in_place(array):
            raise InvalidError(f"cannot write output {name!r} into that array; use numpy.empty")
        return wrap(array, name)

    def _place(self, index: int) -> Placement:
        node = lib.tap_model_node(self._model, index)[0]
        placed = lib.tap_session_placement(self._handle, index)
        return Placement(*map(decode, (node.name, node.op, placed.backend, placed.reason)))


def as_feeds(tensors: Mapping[str, Handle]) -> tuple[object, int]:
    feeds = [tap_feed(encode(name), tensor.address) for name, tensor in tensors.items()]
    return (tap_feed * len(feeds))(*feeds), len(feeds)


def renew_locks() -> None:
    """In a forked child, a thread that held a lock is gone. The library refuses its session."""
    for session in SESSIONS:
        session._turn = threading.Lock()


SESSIONS: weakref.WeakSet[Session] = weakref.WeakSet()
os.register_at_fork(after_in_child=renew_locks)
