"""The Python package restates some of the headers' structs, and the compiler checks it."""

import ctypes
import subprocess

from tensortap import _structs
from tests.e2e.program import ROOT

STRUCTS = {name: kind for name, kind in vars(_structs).items() if name.startswith("tap_")}
MAY_BE_SHORTER = {"tap_event", "tap_debug_options", "tap_session_info", "tap_compilation"}


def test_every_member_is_where_c_has_it():
    claims = [f"TAP_MAX_RANK == {_structs.MAX_RANK}"]
    for name, kind in STRUCTS.items():
        relation = ">=" if name in MAY_BE_SHORTER else "=="
        claims.append(f"sizeof({name}) {relation} {ctypes.sizeof(kind)}")
        for member, _ in kind._fields_:
            field = getattr(kind, member)
            claims.append(f"offsetof({name}, {member}) == {field.offset}")
            claims.append(f"sizeof((({name} *)0)->{member}) == {field.size}")
    source = "#include <tensortap/tools.h>\n"
    source += "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
    command = ["cc", "-fsyntax-only", f"-I{ROOT}/include", "-xc", "-"]
    subprocess.run(command, input=source, text=True, check=True)
