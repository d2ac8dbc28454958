"""Inputs for the debugger and the compiler: arrays, or whatever the program's -i takes."""

import os
from collections.abc import Mapping, Sequence
from ctypes import byref, c_char_p, sizeof

from tensortap._library import Handle, Path, encode, lib
from tensortap._model import Model
from tensortap._options import Target
from tensortap._structs import tap_feed, tap_feeds, tap_sample_source

Feed = Mapping[str, object]
Inputs = Feed | Sequence[Feed] | Path | None


class Source:
    """A tap_sample_source, with the memory that it points to."""

    def __init__(
        self, model: Model, inputs: Inputs, input_list: Path | None, native_files: bool
    ) -> None:
        self.model = model
        self.struct = tap_sample_source(sizeof(tap_sample_source))
        self.struct.input_list = encode(input_list) if input_list else None
        self.struct.use_native_input_files = native_files
        self.path: Path | None = None
        self._tensors: list[Handle] = []
        if inputs is None and not input_list:
            inputs = model.case
        if isinstance(inputs, str | os.PathLike):
            self.path = inputs
            self.struct.items = (c_char_p * 1)(encode(inputs))
            self.struct.item_count = 1
        elif inputs is not None:
            feeds = [inputs] if isinstance(inputs, Mapping) else list(inputs)
            self.struct.given = (tap_feeds * len(feeds))(*map(self._wrap, feeds))
            self.struct.given_count = len(feeds)

    def default_to_fixed(self, target: Target) -> None:
        """Gives the target's fixed inputs to the samples that lack them."""
        self.struct.defaults = tap_feeds(target.struct.fixed, target.struct.fixed_count)

    def _wrap(self, feed: Feed) -> tap_feeds:
        wrapped = []
        for name, value in feed.items():
            self._tensors.append(self.model.tensor_for(name, value))
            wrapped.append(tap_feed(encode(name), self._tensors[-1].address))
        return tap_feeds((tap_feed * len(wrapped))(*wrapped), len(wrapped))

    def open(self) -> Handle:
        arguments = self.model, byref(self.struct)
        return Handle(lib.tap_samples_create, lib.tap_samples_free, *arguments, needs=self)
