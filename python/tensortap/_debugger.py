"""Finds the layer that went wrong."""

from ctypes import byref, pointer, sizeof
from typing import TYPE_CHECKING

from tensortap._library import Handle, Path, encode, lib
from tensortap._model import Model
from tensortap._options import Options, Target
from tensortap._report import Origin, Report
from tensortap._samples import Inputs, Source
from tensortap._structs import tap_debug_options, tap_dump_source

if TYPE_CHECKING:
    from typing_extensions import Unpack


def debug(
    model: Path,
    inputs: Inputs = None,
    *,
    input_list: Path | None = None,
    use_native_input_files: bool = False,
    output: Path | None = None,
    max_error: float = 0,
    float_model: Path | None = None,
    max_memory: int = 0,
    time_limit: float = 0,
    **options: "Unpack[Options]",
) -> Report:
    """Says whether a target runs the model rightly and, if not, where and why.

    `inputs` is a dictionary of arrays, a list of those, or a path as for the program's -i. With
    none, a case brings its own, and a file gets seeded random data. `max_memory` is in MB.
    Nothing is written unless `output` names a folder.
    """
    source = Source(Model(model), inputs, input_list, use_native_input_files)
    target = Target(options, source.model)
    source.default_to_fixed(target)
    original = Model(float_model) if float_model else None
    origin = Origin([model, source.path, float_model], input_list, options.get("overrides"))
    origin.check(output)
    settings = tap_debug_options(
        sizeof(tap_debug_options),
        max_error=max_error,
        float_model=original.address if original else None,
        max_memory=max_memory << 20,
        time_limit=time_limit,
    )
    samples = source.open()
    arguments = source.model, byref(target.struct), samples, byref(settings)
    needs = source.model, original, target
    return Report(
        Handle(lib.tap_debug, lib.tap_report_free, *arguments, needs=needs), origin, output
    )


def compare(
    model: Path,
    dump: Path,
    other: Path | None = None,
    *,
    inputs: Inputs = None,
    input_list: Path | None = None,
    use_native_input_files: bool = False,
    output: Path | None = None,
    max_error: float = 0,
    native: bool = False,
    threads: int = 0,
) -> Report:
    """As `debug`, from one or two dumps made elsewhere. Its fix is never verified."""
    source = Source(Model(model), inputs, input_list, use_native_input_files)
    origin = Origin([model, source.path, dump, other], input_list)
    origin.check(output)
    dumps = tap_dump_source(
        sizeof(tap_dump_source),
        path=encode(dump),
        other=encode(other) if other else None,
        inputs=pointer(source.struct),
        has_native_files=native,
        threads=threads,
        checks_inputs=inputs is not None or bool(input_list),
    )
    settings = tap_debug_options(sizeof(tap_debug_options), max_error=max_error)
    arguments = source.model, byref(dumps), byref(settings)
    report = Handle(lib.tap_compare_dumps, lib.tap_report_free, *arguments, needs=(source, dumps))
    return Report(report, origin, output)
