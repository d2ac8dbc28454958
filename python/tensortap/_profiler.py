"""Finds the layer that is slow."""

import json
from ctypes import POINTER, byref
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tensortap._errors import InvalidError
from tensortap._library import Handle, Path, encode, lib, text_from
from tensortap._model import Model
from tensortap._options import Options, Target
from tensortap._samples import Inputs, Source
from tensortap._structs import tap_sample

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True)
class Layer:
    """A node, or a fused group under the name of its heavy op."""

    node: str
    op: str
    fused: list[str]  # the group's other nodes
    backend: str
    kernel: str
    ms: float
    gflops: float
    input_shapes: list[list[int]]  # of the first two
    output_shape: list[int] | None


@dataclass(frozen=True)
class Profile:
    """The time of a mean run."""

    mean_ms: float
    npu_ms: float
    outside_npu_ms: float
    other_ms: float  # in no layer
    gflop: float
    layers: list[Layer]  # slowest first


def profile(
    model: Path,
    inputs: Inputs = None,
    *,
    runs: int = 10,
    trace: Path | None = None,
    **options: "Unpack[Options]",
) -> Profile:
    """Times each layer on the first sample, after one run that does not count.

    `inputs` are as for `debug`. `trace` names a file to write, which Perfetto opens.
    """
    if runs < 1:
        raise InvalidError(f"cannot time {runs} runs; give 1 or more")
    source = Source(Model(model), inputs, None, False)
    target = Target(options, source.model)
    target.struct.profiles = True
    source.default_to_fixed(target)
    samples = source.open()
    if trace:
        lib.tap_check_spared(encode(model), encode(trace))
        lib.tap_samples_check_spared(samples, encode(trace))
    sample = POINTER(tap_sample)()
    lib.tap_samples_read(samples, 0, byref(sample))
    arguments = source.model, byref(target.struct)
    needs = source.model, target
    session = Handle(lib.tap_session_create, lib.tap_session_free, *arguments, needs=needs)
    totals = Handle(lib.tap_profile_create, lib.tap_profile_free, needs=needs)
    for run in range(1 + runs):
        lib.tap_session_run(session, sample[0].feeds, sample[0].feed_count)
        if run:
            lib.tap_profile_add(totals, session)
    if trace:
        lib.tap_profile_save_trace(totals, encode(trace))
    document = json.loads(text_from(lib.tap_profile_json, totals))
    layers = [Layer(fused=row.pop("with"), **row) for row in document.pop("profile")]
    return Profile(layers=layers, **document)
