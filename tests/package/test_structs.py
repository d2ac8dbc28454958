"""The compiler checks the headers' structs against the released ones, and against Python's."""

import ctypes
import subprocess

import pytest

from tensortap import _structs
from tests.e2e.program import ROOT

STRUCTS = {name: kind for name, kind in vars(_structs).items() if name.startswith("tap_")}
MAY_BE_SHORTER = {"tap_event", "tap_debug_options", "tap_session_info", "tap_compilation"}
# Only the library makes these, and users reach each only through a pointer.
MAY_GROW = {"tap_source", "tap_compilation", "tap_sample", "tap_report"}


def assert_in_c(claims):
    source = "#include <tensortap/tools.h>\n"
    source += "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
    command = ["cc", "-fsyntax-only", f"-I{ROOT}/include", "-xc", "-"]
    subprocess.run(command, input=source, text=True, check=True)


@pytest.mark.parametrize("release", sorted((ROOT / "tests/stored").iterdir()), ids=lambda p: p.name)
def test_released_structs_keep_their_layout(release):
    """Each line has a struct of the released headers, its size, and its members' offsets."""
    claims = []
    for line in (release / "structs.txt").read_text().splitlines():
        name, size, *members = line.split()
        may_grow = name in MAY_GROW or members[0] == "size=0"
        claims.append(f"sizeof({name}) {'>=' if may_grow else '=='} {size}")
        claims += ["offsetof({}, {}) == {}".format(name, *each.split("=")) for each in members]
    assert len(claims) > 250
    assert_in_c(claims)


def test_every_member_is_where_c_has_it():
    claims = [f"TAP_MAX_RANK == {_structs.MAX_RANK}"]
    for name, kind in STRUCTS.items():
        relation = ">=" if name in MAY_BE_SHORTER else "=="
        claims.append(f"sizeof({name}) {relation} {ctypes.sizeof(kind)}")
        for member, _ in kind._fields_:
            field = getattr(kind, member)
            claims.append(f"offsetof({name}, {member}) == {field.offset}")
            claims.append(f"sizeof((({name} *)0)->{member}) == {field.size}")
    assert_in_c(claims)
