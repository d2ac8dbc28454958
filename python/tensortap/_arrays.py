"""Between NumPy's arrays and the library's tensors."""

from ctypes import byref, c_int64
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tensortap._errors import InvalidError, UnsupportedError
from tensortap._library import Handle, decode, lib
from tensortap._structs import MAX_RANK, tap_shape, tap_storage

Array = NDArray[Any]

# By ONNX's numbers. The library's names for them are NumPy's.
TYPE_NAMES = {
    n: decode(lib.tap_dtype_name(n)) for n in (*range(1, 8), *range(9, 14), *range(16, 25))
}
# For the types that NumPy lacks.
STAND_INS = {"int4": "int8", "uint4": "uint8"} | {
    TYPE_NAMES[number]: "float32" for number in (*range(16, 21), 23, 24)
}
NUMBERS = {name: number for number, name in TYPE_NAMES.items() if not name.endswith("int4")}


def numpy_type(number: int) -> np.dtype[Any]:
    name = TYPE_NAMES[number]
    return np.dtype(STAND_INS.get(name, name))


def as_array(value: object, declared: int = 0) -> Array:
    """A view of an array or of anything with DLPack. Plain numbers take the declared type."""
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    if hasattr(value, "__dlpack__"):
        return np.from_dlpack(value)
    array = np.asarray(value)
    wants_floats = declared and numpy_type(declared).kind == "f"
    return array.astype(float) if wants_floats and array.dtype.kind in "iu" else array


def is_usable_in_place(array: Array) -> bool:
    has_plain_steps = all(step >= 0 and step % array.itemsize == 0 for step in array.strides)
    return array.dtype.isnative and array.flags.aligned and has_plain_steps


def wrap(array: Array, name: str) -> Handle:
    """A tensor over the array's own memory, or over a copy if the library could not read that."""
    number = NUMBERS.get(array.dtype.name)
    if not number:
        raise InvalidError(f"'{name}' has type {array.dtype}; give floats, integers or bools")
    if array.ndim > MAX_RANK:
        raise UnsupportedError(f"'{name}' has rank {array.ndim}, past the limit of {MAX_RANK}")
    if not is_usable_in_place(array):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    shape = tap_shape(array.ndim, array.shape)
    storage = tap_storage(number)
    if not array.flags.c_contiguous:
        storage.strides = (c_int64 * MAX_RANK)(*(step // array.itemsize for step in array.strides))
    arguments = number, byref(shape), byref(storage), array.ctypes.data
    return Handle(lib.tap_tensor_wrap, lib.tap_tensor_free, *arguments, needs=array)


def copy_out(tensor: int) -> Array:
    """A new array with the values of a tensor in any storage."""
    shape = lib.tap_tensor_shape(tensor).contents
    array = np.empty(shape.dims[: shape.rank], numpy_type(lib.tap_tensor_dtype(tensor)))
    lib.tap_tensor_copy(tensor, wrap(array, "a result"))
    return array
