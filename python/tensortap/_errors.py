"""What the library's failures become."""


class Error(Exception):
    """The base of tensortap's exceptions. The message names the cause and the way out."""


class InvalidError(Error, ValueError):
    """A bad argument, input or file."""


class UnsupportedError(Error, NotImplementedError):
    """Valid, but beyond what this version does or past a stated limit."""


class FileError(Error, OSError):
    """The operating system could not read or write a file."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed."""


class BackendError(Error, RuntimeError):
    """A backend is missing, or could not do its part."""


class DeviceError(BackendError):
    """The NPU or the link to it failed, which says nothing about the model."""


class DeviceWarning(UserWarning):
    """A session has worked around something on its device, such as a restart of the NPU."""


class ConversionWarning(UserWarning):
    """An input was converted to the type that the model takes."""


class ShortfallWarning(UserWarning):
    """A quantised model was written, but is not what was asked for."""


class UncheckedWarning(UserWarning):
    """A model was compiled with no samples to check it with."""


BY_CODE: dict[int, type[Error]] = {
    1: InvalidError,
    2: UnsupportedError,
    3: FileError,
    4: OutOfMemoryError,
    5: BackendError,
    7: DeviceError,
}
