"""The C library. ctypes releases the GIL for each call."""

import ctypes
import os
import re
import weakref
from collections.abc import Callable
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_void_p
from typing import Any

from tensortap import _errors
from tensortap._places import LIBRARY
from tensortap._structs import (
    OnLine,
    tap_call_info,
    tap_check_info,
    tap_compilation,
    tap_placement,
    tap_port,
    tap_session_info,
    tap_shape,
    tap_source,
)

Path = str | os.PathLike[str]

STATUS = "status"  # a result that becomes an exception
P = c_void_p
SIGNATURES: dict[str, tuple[Any, ...]] = {
    "tap_version": (c_char_p,),
    "tap_status_code": (c_int, P),
    "tap_status_message": (c_char_p, P),
    "tap_status_create": (P, c_int, c_char_p),
    "tap_status_free": (None, P),
    "tap_dtype_name": (c_char_p, c_int),
    "tap_tensor_wrap": (STATUS, c_int, P, P, P, P),
    "tap_tensor_create_plain": (STATUS, P, P),
    "tap_tensor_create_converted": (STATUS, P, P, P),
    "tap_tensor_free": (None, P),
    "tap_tensor_dtype": (c_int, P),
    "tap_tensor_shape": (POINTER(tap_shape), P),
    "tap_tensor_copy": (STATUS, P, P),
    "tap_model_load": (STATUS, c_char_p, P),
    "tap_model_load_bytes": (STATUS, c_char_p, c_size_t, P),
    "tap_model_free": (None, P),
    "tap_model_input_count": (c_size_t, P),
    "tap_model_input": (POINTER(tap_port), P, c_size_t),
    "tap_model_output_count": (c_size_t, P),
    "tap_model_output": (POINTER(tap_port), P, c_size_t),
    "tap_model_node_count": (c_size_t, P),
    "tap_model_node": (POINTER(tap_source), P, c_size_t),
    "tap_model_find_input": (STATUS, P, c_char_p, P),
    "tap_model_convert": (STATUS, P, c_char_p),
    "tap_model_compile": (STATUS, P, P, P, c_char_p),
    "tap_session_create": (STATUS, P, P, P),
    "tap_session_free": (None, P),
    "tap_session_run": (STATUS, P, P, c_size_t),
    "tap_session_output": (P, P, c_size_t),
    "tap_session_bind_output": (STATUS, P, c_size_t, P),
    "tap_session_placement": (tap_placement, P, c_size_t),
    "tap_session_prepare": (STATUS, P, P, c_size_t),
    "tap_session_describe": (POINTER(tap_session_info), P),
    "tap_session_checks": (POINTER(tap_check_info), P),
    "tap_session_mend": (c_char_p, P, c_size_t),
    "tap_session_last_call": (POINTER(tap_call_info), P),
    "tap_profile_create": (STATUS, P),
    "tap_profile_free": (None, P),
    "tap_profile_add": (STATUS, P, P),
    "tap_profile_json": (STATUS, P, P),
    "tap_profile_save_trace": (STATUS, P, c_char_p),
    "tap_model_compilation": (POINTER(tap_compilation), P),
    "tap_samples_create": (STATUS, P, P, P),
    "tap_samples_free": (None, P),
    "tap_samples_count": (c_size_t, P),
    "tap_samples_read": (STATUS, P, c_size_t, P),
    "tap_samples_check_spared": (STATUS, P, c_char_p),
    "tap_check_spared": (STATUS, c_char_p, c_char_p),
    "tap_parse_shapes": (STATUS, P, c_char_p, P),
    "tap_override_file_load": (STATUS, c_char_p, P),
    "tap_override_file_free": (None, P),
    "tap_debug": (STATUS, P, P, P, P, P),
    "tap_compare_dumps": (STATUS, P, P, P, P),
    "tap_report_free": (None, P),
    "tap_report_describe": (STATUS, P, c_char_p, OnLine, P),
    "tap_report_json": (STATUS, P, c_char_p, P),
    "tap_report_html": (STATUS, P, P),
    "tap_report_check_place": (STATUS, P),
    "tap_report_save": (STATUS, P, P),
    "tap_evaluate": (STATUS, P, P, P, P, P),
    "tap_evaluation_free": (None, P),
    "tap_evaluation_json": (STATUS, P, P),
    "tap_evaluation_describe": (STATUS, P, OnLine, P),
    "tap_model_quantize": (STATUS, P, P, P, P, c_char_p, P),
    "tap_quantize_report_free": (None, P),
    "tap_quantize_report_json": (STATUS, P, P),
    "tap_quantize_report_describe": (STATUS, P, OnLine, P),
    "free": (None, P),
}


def encode(text: Path) -> bytes:
    """A name or a path for C. `decode` undoes it, even where the bytes are not UTF-8."""
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise _errors.InvalidError(f"{text!r} has a null character; remove it")
    return encoded


decode = os.fsdecode


def printable(text: bytes) -> str:
    """Text that may hold a model's names, made safe for a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text.decode(errors="replace"))


def _raise_failure(status: int | None, *_: Any) -> None:
    if status:
        kind = _errors.BY_CODE.get(lib.tap_status_code(status), _errors.Error)
        message = printable(lib.tap_status_message(status))
        lib.tap_status_free(status)
        raise kind(message)


def _load() -> ctypes.CDLL:
    library = ctypes.CDLL(str(LIBRARY))
    for name, (result, *arguments) in SIGNATURES.items():
        function = getattr(library, name)
        function.argtypes = arguments
        function.restype = P if result is STATUS else result
        if result is STATUS:
            function.errcheck = _raise_failure
    return library


lib = _load()


def _release(free: Callable[[c_void_p], None], pointer: c_void_p, _needs: object) -> None:
    free(pointer)


class Handle:
    """What `create(*arguments, &result)` makes. It keeps `needs` alive until it has been freed."""

    def __init__(
        self,
        create: Callable[..., None],
        free: Callable[[c_void_p], None],
        *arguments: object,
        needs: object = None,
    ) -> None:
        self._as_parameter_ = pointer = c_void_p()
        create(*arguments, ctypes.byref(pointer))
        self.address = pointer.value or 0
        # Another thread may still be using it when the interpreter exits.
        weakref.finalize(self, _release, free, pointer, needs).atexit = False


def text_from(create: Callable[..., None], *arguments: object) -> str:
    """The string that `create(*arguments, &text)` makes."""
    text = Handle(create, lib.free, *arguments)
    return ctypes.string_at(text.address).decode(errors="replace")


def version() -> str:
    return decode(lib.tap_version())
