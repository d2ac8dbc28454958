"""What the debugger found."""

import html
import json
import os
from ctypes import byref, c_char_p, sizeof
from dataclasses import dataclass
from typing import Any

from tensortap._library import Handle, Path, encode, lib, printable, text_from
from tensortap._structs import OnLine, tap_report_place


@dataclass(frozen=True)
class Culprit:
    node: str
    op: str
    kind: str  # such as "overflow"
    evidence: str
    with_nodes: list[str]  # the rest of its fused group or pair
    module: str | None = None  # PyTorch's, if the file says


@dataclass(frozen=True)
class Fix:
    verified: bool
    file: str | None  # for `overrides=`, once the report has been saved


class Origin:
    """The files that a report was made from, which saving it must not replace."""

    def __init__(
        self, paths: list[Path | None], input_list: Path | None, overrides: Path | None = None
    ) -> None:
        self._paths = [encode(os.path.abspath(path)) for path in paths if path]
        self._input_list = encode(os.path.abspath(input_list)) if input_list else None
        self._overrides = encode(os.path.abspath(overrides)) if overrides else None

    def place(self, folder: Path) -> tap_report_place:
        count = len(self._paths)
        paths = (c_char_p * count)(*self._paths)
        return tap_report_place(
            sizeof(tap_report_place),
            encode(folder),
            paths,
            count,
            self._input_list,
            self._overrides,
        )

    def check(self, folder: Path | None) -> None:
        if folder:
            lib.tap_report_check_place(byref(self.place(folder)))


class Report:
    """Prints as the program's lines, and shows as its page in a notebook.

    `report[key]` is any member of debug.json.
    """

    def __init__(self, handle: Handle, origin: Origin, folder: Path | None) -> None:
        self._handle = handle
        self._origin = origin
        self._folder: bytes | None = None
        self._members: dict[str, Any] = {}
        if folder:
            self.save(folder)

    def save(self, folder: Path) -> None:
        """Writes report.html, debug.json, and any fix and reproducer."""
        lib.tap_report_save(self._handle, byref(self._origin.place(folder)))
        self._folder = encode(folder)
        self._members = {}

    def to_dict(self) -> dict[str, Any]:
        if not self._members:
            self._members = json.loads(text_from(lib.tap_report_json, self._handle, self._folder))
        return self._members

    def to_html(self) -> str:
        return text_from(lib.tap_report_html, self._handle)

    @property
    def verdict(self) -> str:
        """One of healthy, faulty and inconclusive."""
        return str(self["verdict"])

    @property
    def culprits(self) -> list[Culprit]:
        """The worst first."""
        return [
            Culprit(c["node"], c["op"], c["kind"], c["evidence"], c["with"], c["module"])
            for c in self["culprits"]
        ]

    @property
    def fix(self) -> Fix | None:
        return Fix(self["fix"]["verified"], self["fix"]["file"]) if self["fix"] else None

    @property
    def layers(self) -> list[dict[str, Any]]:
        """Each layer's figures, in the order in which they ran."""
        return list(self["layers"])

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]

    def __repr__(self) -> str:
        lines = []

        def add(_user: int, label: bytes, text: bytes) -> None:
            lines.append(f"{printable(label):10} {printable(text)}")

        lib.tap_report_describe(self._handle, self._folder, OnLine(add), None)
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        # In a frame of its own, the page's styles and script cannot touch the notebook.
        return (
            f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(self.to_html())}" '
            'style="width: 100%; height: 720px; border: 0"></iframe>'
        )
