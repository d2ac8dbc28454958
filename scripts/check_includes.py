"""Checks the includes against docs/architecture.md.

They point one way between layers, form no cycle between modules, and reach the operating system
only from src/os.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

# What each layer may include, besides itself and whatever those may include in turn. src/os is part
# of "base".
BELOW: dict[str, list[str]] = {
    "include": [],
    "base": ["include"],
    "tensor": ["base"],
    "graph": ["tensor"],
    "quant": ["tensor"],
    "ops": ["graph", "quant"],
    "formats": ["ops"],
    "rewrite": ["ops"],
    "passes": ["rewrite"],
    "plan": ["rewrite"],
    "kernels": ["base"],
    "backends/reference": ["plan", "passes"],
    "backends/cpu": ["plan", "passes", "kernels"],
    "backends/qnn": ["plan", "passes"],
    "session": ["formats", "backends/reference", "backends/cpu", "backends/qnn"],
    "remote": ["session"],
    "io": ["formats"],
    "debug": ["io", "remote"],
    "quantizer": ["debug"],
    "cli": ["base"],
    "integrations": ["base"],
    "worker": ["remote"],
}

# The headers from outside that may be included elsewhere than in src/os, and by which layers.
ISO_C = r"(assert|ctype|errno|float|inttypes|limits|math|string|std\w+)"
OUTSIDE: dict[str, set[str]] = {
    rf"{ISO_C}\.h": set(BELOW),
    r"sanitizer/\w+\.h": {"base"},
    r"(immintrin|arm_neon)\.h": {"kernels"},
    r"ggml[\w-]*\.h": {"integrations"},
    r"jansson\.h": {"io", "debug", "quantizer", "cli"},
    r"(minizip/unzip|zlib|stb/\w+)\.h": {"io"},
}

INCLUDE = re.compile(r'^\s*#\s*include\s*([<"])([^>"]+)[>"]', re.MULTILINE)


def layer_of(path: Path) -> str:
    """The layer of a path that is relative to the project."""
    parts = path.parts[1:] if path.parts[0] == "src" else path.parts
    if parts[0] == "backends":
        return "/".join(parts[:2])
    return "base" if parts[0] == "os" else parts[0]


def module_of(path: Path) -> str:
    """A header and the source file of its name are one module."""
    return str(path.with_suffix("")).removesuffix("_posix").removesuffix("_windows")


def reachable(layer: str) -> set[str]:
    return {layer}.union(*(reachable(lower) for lower in BELOW[layer]))


def find_header(root: Path, source: Path, header: str) -> Path | None:
    """One of the project's, relative to the project."""
    for folder in (source.parent, Path("src"), Path("include"), Path("integrations/ggml")):
        if (root / folder / header).is_file():
            return (root / folder / header).resolve().relative_to(root)
    return None


def may_include_outside(source: Path, header: str) -> bool:
    listed = [layers for name, layers in OUTSIDE.items() if re.fullmatch(name, header)]
    return layer_of(source) in listed[0] if listed else source.is_relative_to("src/os")


def violations(root: Path) -> Iterator[str]:
    uses: dict[str, set[str]] = {}
    for top in ("include", "src", "cli", "integrations", "worker"):
        for source in sorted(path.relative_to(root) for path in (root / top).rglob("*.[ch]")):
            for bracket, header in INCLUDE.findall((root / source).read_text()):
                own = find_header(root, source, header) if bracket == '"' else None
                if own and module_of(own) != module_of(source):
                    uses.setdefault(module_of(source), set()).add(module_of(own))
                if not (
                    layer_of(own) in reachable(layer_of(source))
                    if own
                    else may_include_outside(source, header)
                ):
                    yield f"{source} must not include {header}"
    try:
        TopologicalSorter(uses).prepare()
    except CycleError as error:
        yield "cycle: " + " includes ".join(reversed(error.args[1]))


if __name__ == "__main__":
    project = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent.parent).resolve()
    sys.exit("\n".join(violations(project)) or None)
