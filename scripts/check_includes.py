"""Checks that includes point one way, as docs/architecture.md lays out."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# What each layer may include, besides itself and whatever those may include in turn.
BELOW: dict[str, list[str]] = {
    "include": [],
    "base": ["include"],
    "tensor": ["base"],
    "graph": ["tensor"],
    "quant": ["tensor"],
    "ops": ["graph", "quant"],
    "onnx": ["ops"],
    "rewrite": ["ops"],
    "passes": ["rewrite"],
    "plan": ["rewrite"],
    "kernels": ["base"],
    "backends/reference": ["plan", "passes"],
    "backends/cpu": ["plan", "passes", "kernels"],
    "backends/qnn": ["plan", "passes"],
    "session": ["onnx", "backends/reference", "backends/cpu", "backends/qnn"],
    "io": ["onnx"],
    "debug": ["io", "session"],
    "cli": ["include"],
    "integrations": ["include"],
    "worker": ["debug"],
}

# Outside headers, and the only layers that may know them.
OUTSIDE: dict[str, set[str]] = {
    r"pb(_\w+)?\.h": {"onnx"},
    r"dlfcn\.h": {"backends/qnn", "debug"},
    r"(immintrin|arm_neon)\.h": {"kernels"},
    r"ggml[\w-]*\.h": {"integrations"},
    r"jansson\.h": {"io", "debug", "cli"},
    r"(minizip/unzip|zlib|stb/\w+)\.h": {"io"},
}

INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)


def layer_of(path: Path) -> str:
    """The layer of a path that is relative to the project."""
    parts = path.parts[1:] if path.parts[0] == "src" else path.parts
    return "/".join(parts[:2]) if parts[0] == "backends" else parts[0]


def reachable(layer: str) -> set[str]:
    return {layer}.union(*(reachable(lower) for lower in BELOW[layer]))


def is_allowed(root: Path, source: Path, header: str) -> bool:
    layer = layer_of(source.relative_to(root))
    for folder in (source.parent, root / "src", root / "include"):
        if (folder / header).is_file():
            return layer_of((folder / header).resolve().relative_to(root)) in reachable(layer)
    return all(layer in layers for name, layers in OUTSIDE.items() if re.fullmatch(name, header))


def violations(root: Path) -> Iterator[str]:
    for top in ("include", "src", "cli", "integrations", "worker"):
        for source in sorted((root / top).rglob("*.[ch]")):
            for header in INCLUDE.findall(source.read_text()):
                if not is_allowed(root, source, header):
                    yield f"{source.relative_to(root)} must not include {header}"


if __name__ == "__main__":
    project = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent.parent).resolve()
    sys.exit("\n".join(violations(project)) or None)
