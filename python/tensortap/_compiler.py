"""Builds a model for the NPU ahead of time."""

import warnings
from collections.abc import Mapping, Sequence
from ctypes import POINTER, byref, c_void_p, sizeof
from typing import TYPE_CHECKING

from tensortap._errors import InvalidError, UncheckedWarning
from tensortap._library import Handle, Path, encode, lib
from tensortap._model import Model
from tensortap._options import Options, Target
from tensortap._samples import Inputs, Source
from tensortap._structs import MAX_RANK, tap_compile_options, tap_sample, tap_shape

if TYPE_CHECKING:
    from typing_extensions import Unpack

Shapes = str | Mapping[str, Sequence[int]]


class Variants:
    """For each set of shapes, a shape and perhaps a value for every input."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.count = 0
        self.shapes: list[tap_shape] = []
        self.values: dict[int, Handle] = {}

    def add_shapes(self, given: Shapes) -> None:
        shapes = (tap_shape * len(self.model.inputs))()
        lib.tap_parse_shapes(self.model, encode(given) if isinstance(given, str) else None, shapes)
        for name, dims in {}.items() if isinstance(given, str) else given.items():
            if len(dims) > MAX_RANK:
                raise InvalidError(f"{name!r} has rank {len(dims)}, past the limit of {MAX_RANK}")
            shapes[self.model.input_index(name)] = tap_shape(len(dims), tuple(dims))
        self.shapes += shapes
        self.count += 1

    def add_sample(self, samples: Handle, index: int) -> None:
        sample = POINTER(tap_sample)()
        lib.tap_samples_read(samples, index, byref(sample))
        first = len(self.shapes)
        self.add_shapes({})
        for feed in sample[0].feeds[: sample[0].feed_count]:
            place = first + self.model.input_index(feed.name)
            value = Handle(lib.tap_tensor_create_plain, lib.tap_tensor_free, feed.tensor)
            self.values[place] = value
            self.shapes[place] = lib.tap_tensor_shape(value)[0]

    def options(self) -> tap_compile_options:
        size = len(self.shapes)
        how = tap_compile_options(sizeof(tap_compile_options), shape_count=self.count)
        how.shapes = (tap_shape * size)(*self.shapes)
        how.values = (c_void_p * size)()
        for place, value in self.values.items():
            how.values[place] = value.address
        return how


def compile(
    model: Path,
    output: Path,
    *,
    shape: Shapes | Sequence[Shapes] = (),
    inputs: Inputs = None,
    input_list: Path | None = None,
    use_native_input_files: bool = False,
    share_weights: bool = False,
    dump_intermediate_outputs: bool = False,
    dump_filter: str | None = None,
    **options: "Unpack[Options]",
) -> None:
    """Writes an ONNX file that a Session runs on the NPU without building anything.

    `shape` is one set of input shapes or a list of them, each as "1x8_1x256" or {"ids": (1, 8)}.
    `inputs` gives samples instead, as for `debug`, and the self-check runs on them.
    """
    loaded = Model(model)
    target = Target(options, loaded)
    variants = Variants(loaded)
    if overrides := options.get("overrides"):
        lib.tap_check_spared(encode(overrides), encode(output))
    if inputs is not None or input_list:
        if shape:
            raise InvalidError("give either samples or a list of shapes, not both")
        source = Source(loaded, inputs, input_list, use_native_input_files)
        source.default_to_fixed(target)
        samples = source.open()
        lib.tap_samples_check_spared(samples, encode(output))
        for index in range(lib.tap_samples_count(samples)):
            variants.add_sample(samples, index)
    for shapes in [shape] if isinstance(shape, str | Mapping) else shape:
        variants.add_shapes(shapes)
    how = variants.options()
    how.share_weights = share_weights
    if dump_intermediate_outputs or dump_filter:
        how.dump_filter = encode(dump_filter or "*")
    lib.tap_model_compile(loaded, byref(target.struct), byref(how), encode(output))
    if not (variants.values or target.struct.no_check or target.struct.no_workarounds):
        written = Model(output)
        if not lib.tap_model_compilation(written)[0].is_fixed_point:
            notice = "the file is not checked against the CPU; give real samples in `inputs`"
            warnings.warn(notice, UncheckedWarning, stacklevel=2)
