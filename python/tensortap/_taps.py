"""Collects a run's tensors as arrays."""

import fnmatch
from collections.abc import Iterable
from typing import Any

from tensortap._arrays import Array, copy_out
from tensortap._library import decode, lib
from tensortap._structs import OnTensor, Wants, tap_observer

Choice = bool | str | Iterable[str]


class Taps:
    def __init__(self, choice: Choice) -> None:
        if isinstance(choice, bool):
            choice = ["*"] if choice else []
        self._patterns = [choice] if isinstance(choice, str) else list(choice)
        self._names = set(self._patterns)
        self.arrays: dict[str, Array] = {}
        self.failure: BaseException | None = None

    def observer(self) -> tap_observer:
        """Keep it for as long as the session."""
        if not self._patterns:
            return tap_observer()
        return tap_observer(on_tensor=OnTensor(self._receive), wants=Wants(self._wants))

    def _wants(self, _user: int, name: bytes) -> bool:
        text = decode(name)
        return text in self._names or any(fnmatch.fnmatchcase(text, p) for p in self._patterns)

    def _receive(self, _user: int, event: Any) -> int | None:
        try:
            self.arrays[decode(event[0].name)] = copy_out(event[0].tensor)
        except BaseException as failure:  # it cannot pass through C, so the session raises it again
            self.failure = failure
            return int(lib.tap_status_create(1, b"a tap failed"))
        return None
