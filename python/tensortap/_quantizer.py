"""Quantises a model, and compares one with its original."""

import json
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from ctypes import byref, sizeof
from typing import TYPE_CHECKING, Any, Literal

from tensortap._errors import InvalidError, ShortfallWarning
from tensortap._library import Handle, Path, encode, lib, printable, text_from
from tensortap._model import Model
from tensortap._options import Options, Target
from tensortap._samples import Inputs, Source
from tensortap._structs import OnLine, tap_eval_options, tap_quantize_options

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Findings(Mapping[str, Any]):
    """Has the members of a command's JSON, and prints as its lines."""

    def __init__(
        self, handle: Handle, to_json: Callable[..., None], describe: Callable[..., None]
    ) -> None:
        self._members: dict[str, Any] = json.loads(text_from(to_json, handle))
        self._lines: list[str] = []
        describe(handle, OnLine(self._add_line), None)

    def _add_line(self, _user: int, label: bytes, text: bytes) -> None:
        self._lines.append(f"{printable(label):<10} {printable(text)}")

    def __getitem__(self, key: str) -> Any:
        return self._members[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def __repr__(self) -> str:
        return "\n".join(self._lines)


def quantize(
    model: Path,
    output: Path,
    inputs: Inputs = None,
    *,
    input_list: Path | None = None,
    use_native_input_files: bool = False,
    activations: Literal[8, 16, "mixed"] = "mixed",
    target_snr: float = 0,
    max_wide: float | None = None,
    encodings: Path | None = None,
    **options: "Unpack[Options]",
) -> Findings:
    """Writes a QDQ model for the NPU, and a page about it. `inputs` are as for `debug`.

    If the file is not what was asked for, it is still written, with a ShortfallWarning.
    """
    if activations not in (8, 16, "mixed"):
        raise InvalidError(f"activations takes 8, 16 or 'mixed', not {activations!r}")
    source = Source(Model(model), inputs, input_list, use_native_input_files)
    target = Target(options, source.model)
    source.default_to_fixed(target)
    settings = tap_quantize_options(
        sizeof(tap_quantize_options),
        activations=0 if activations == "mixed" else activations,
        target_snr_db=target_snr,
        max_wide=sys.float_info.min if max_wide == 0 else max_wide or 0,
        encodings=encode(encodings) if encodings else None,
    )
    samples = None if encodings and inputs is None and not input_list else source.open()
    arguments = source.model, byref(target.struct), samples, byref(settings), encode(output)
    report = Handle(lib.tap_model_quantize, lib.tap_quantize_report_free, *arguments)
    found = Findings(report, lib.tap_quantize_report_json, lib.tap_quantize_report_describe)
    if found["shortfall"]:
        warnings.warn(found["shortfall"], ShortfallWarning, stacklevel=2)
    return found


def evaluate(
    model: Path,
    inputs: Inputs = None,
    *,
    against: Path,
    labels: Path | None = None,
    input_list: Path | None = None,
    use_native_input_files: bool = False,
    **options: "Unpack[Options]",
) -> Findings:
    """Runs a model on a target, and compares it with its original on the CPU."""
    source = Source(Model(model), inputs, input_list, use_native_input_files)
    target, original = Target(options, source.model), Model(against)
    source.default_to_fixed(target)
    settings = tap_eval_options(
        sizeof(tap_eval_options), original.address, encode(labels) if labels else None
    )
    arguments = source.model, byref(target.struct), source.open(), byref(settings)
    evaluation = Handle(lib.tap_evaluate, lib.tap_evaluation_free, *arguments)
    return Findings(evaluation, lib.tap_evaluation_json, lib.tap_evaluation_describe)
