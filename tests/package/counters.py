"""A counter of a session that the binding does not show."""

from ctypes import POINTER, c_uint64, cast

from tensortap._library import lib
from tensortap._structs import tap_session_info


class LongerInfo(tap_session_info):
    _fields_ = (("plans_built", c_uint64),)


def plans_built(session):
    """For each stage."""
    info = cast(lib.tap_session_describe(session._handle), POINTER(LongerInfo))[0]
    return info.plans_built / info.stages
