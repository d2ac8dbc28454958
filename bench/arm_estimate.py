"""Estimates how busy the inner loop of each Arm GEMM kernel keeps a core's multipliers.

These are llvm-mca's estimates, not measurements: its models know nothing of caches or of branches.
It needs a configured aarch64 build.
"""

import json
import re
import shlex
import subprocess
from collections import deque
from dataclasses import dataclass, field
from functools import cache

from bench.programs import ROOT
from bench.tables import table

BUILD = ROOT / "build" / "aarch64"
MCA = "llvm-mca-22"
ITERATIONS = 100
LONGEST_STUB = 2000  # characters of assembly, in the function of a height that is never used

LEVELS = ["neon", "dotprod", "i8mm"]
# Each core's best level. The first three run in order. LLVM has no model of the Cortex-A76, A78
# or X1; the Neoverse N1 is the A76's design, the N2 the A710's, and the V1 and V2 are close to the
# X1 and X3.
CORES = {
    "cortex-a53": "neon",
    "cortex-a55": "dotprod",
    "cortex-a510": "i8mm",
    "neoverse-n1": "dotprod",
    "neoverse-n2": "i8mm",
    "neoverse-v1": "i8mm",
    "neoverse-v2": "i8mm",
    "oryon-1": "i8mm",
}
# Oryon's model lacks these instructions, so others that use the same units stand in for them.
ORYON_STAND_INS = [
    (r"(sdot\s.*)\.4b\[\d\]", r"\1.16b"),
    (r"prfu?m\s.*\[(\w+).*", r"ldp x18, xzr, [\1]"),
    (r"ldu?r\s+[xw](\d+), \[(\w+).*", r"ldp x\1, xzr, [\2]"),
]


@dataclass(frozen=True)
class Multiply:
    mnemonics: str  # a regular expression
    sample: str  # with a place for the number of the register that holds the sum
    products: int


FMLA = Multiply("fmla", "fmla v{}.4s, v1.4s, v0.s[0]", 4)
FMLA_HALVES = Multiply("fmla", "fmla v{}.8h, v1.8h, v0.h[0]", 8)
SMLAL_SHORTS = Multiply("smlal2?", "smlal v{}.4s, v1.4h, v0.h[0]", 4)
SMLAL_BYTES = Multiply("sm(ul|la)l2?", "smlal v{}.8h, v1.8b, v0.8b", 8)
SDOT = Multiply("sdot", "sdot v{}.4s, v1.16b, v0.4b[0]", 16)
SMMLA = Multiply("smmla", "smmla v{}.4s, v1.16b, v0.16b", 32)


@dataclass(frozen=True)
class Kernel:
    name: str
    level: str
    stem: str  # of its functions, each of which ends with its number of rows
    multiply: Multiply
    rows: int | None = None  # if taller tiles exist, but serve only narrow matrices


KERNELS = [
    Kernel("floats", "neon", "float_rows", FMLA, rows=5),
    Kernel("halves", "dotprod", "half_rows", FMLA_HALVES),
    Kernel("codes", "neon", "codes_rows", SMLAL_SHORTS),
    Kernel("codes", "dotprod", "codes_rows", SDOT),
    Kernel("codes", "i8mm", "codes_rows", SMMLA),
    Kernel("blocks4", "neon", "nibble_rows", SMLAL_BYTES),
    Kernel("blocks4", "dotprod", "nibble_rows", SDOT),
    Kernel("blocks8", "neon", "byte_rows", SMLAL_BYTES),
    Kernel("blocks8", "dotprod", "byte_rows", SDOT),
    Kernel("blocks4", "i8mm", "nibble_pairs", SMMLA),
    Kernel("blocks8", "i8mm", "byte_pairs", SMMLA),
]

BRANCH = re.compile(r"(b|b\.?[a-z]{2}|[ct]bn?z)\s.*?(\.L\d+)$")


@dataclass
class Block:
    """Instructions that always run together."""

    lines: list[str] = field(default_factory=list)
    target: str | None = None
    falls_through: bool = True


@cache
def assembly_of(level: str) -> str:
    """Compiles a level's kernels with the flags that the build gives them."""
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    (entry,) = (e for e in entries if e["file"].endswith(f"/kernels/{level}/kernels.c"))
    words = shlex.split(entry["command"])
    words[words.index("-o") + 1] = "-"
    return subprocess.check_output([*words, "-S"], cwd=entry["directory"], text=True)


def tallest_tile(kernel: Kernel) -> tuple[int, str]:
    """The number of rows, and the text of the function for them."""
    pattern = rf"^{kernel.stem}_(\d):$(.*?)^\s*\.size"
    functions = re.findall(pattern, assembly_of(kernel.level), re.MULTILINE | re.DOTALL)
    tiles = {int(rows): text for rows, text in functions if len(text) > LONGEST_STUB}
    rows = kernel.rows or max(tiles)
    return rows, tiles[rows]


def blocks_of(function: str) -> tuple[list[Block], dict[str, int]]:
    """The blocks in order, and the one at which each label stands."""
    blocks = [Block()]
    labels = {}
    for line in map(str.strip, function.splitlines()):
        if line.endswith(":"):
            labels[line[:-1]] = len(blocks)
            blocks.append(Block())
        elif line and line[0] not in "./#":
            blocks[-1].lines.append(line)
            branch = BRANCH.match(line)
            if branch or line == "ret":
                blocks[-1].target = branch[2] if branch else None
                blocks[-1].falls_through = line.split()[0] not in ("b", "ret")
                blocks.append(Block())
    return blocks, labels


def loop_through(start: int, blocks: list[Block], labels: dict[str, int]) -> list[str]:
    """The instructions on the way back to a block that passes the fewest others, if any."""
    paths = deque([[start]])
    seen = set()
    while paths:
        path = paths.popleft()
        last = blocks[path[-1]]
        following = [labels[last.target]] if last.target else []
        if last.falls_through and path[-1] + 1 < len(blocks):
            following.append(path[-1] + 1)
        if start in following:
            return [line for index in path for line in blocks[index].lines]
        paths.extend([*path, index] for index in following if index not in seen)
        seen.update(following)
    return []


def count_products(lines: list[str], multiply: Multiply) -> int:
    mnemonics = [line.split()[0] for line in lines]
    return multiply.products * sum(bool(re.fullmatch(multiply.mnemonics, m)) for m in mnemonics)


def hottest_loop(function: str, multiply: Multiply) -> list[str]:
    """The shortest loop of those that do the most products in one trip.

    The others do edges, remainders and weights with zero points.
    """
    blocks, labels = blocks_of(function)
    products = [count_products(block.lines, multiply) for block in blocks]
    heaviest = [i for i, count in enumerate(products) if count == max(products)]
    loop = min(
        filter(None, (loop_through(i, blocks, labels) for i in heaviest)), key=len, default=[]
    )
    if not count_products(loop, multiply):
        raise ValueError(f"no loop holds {multiply.mnemonics}")
    return loop


def simulate(lines: list[str], core: str) -> str:
    command = [MCA, "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={ITERATIONS}"]
    # The Cortex-A510, N2 and V1 have this, which LLVM does not assume of them all.
    command.append("-mattr=+i8mm")
    text = "\n".join(lines)
    for pattern, stand_in in ORYON_STAND_INS if core == "oryon-1" else []:
        text = re.sub(pattern, stand_in, text)
    return subprocess.check_output(command, input=text, text=True)


def products_per_cycle(lines: list[str], multiply: Multiply, core: str) -> float:
    (cycles,) = re.findall(r"Total Cycles:\s+(\d+)", simulate(lines, core))
    return count_products(lines, multiply) * ITERATIONS / int(cycles)


@cache
def peak(multiply: Multiply, core: str) -> float:
    lines = [multiply.sample.format(register) for register in range(8, 32)]
    return products_per_cycle(lines * 4, multiply, core)


def estimate(kernel: Kernel) -> list[str]:
    rows, function = tallest_tile(kernel)
    loop = hottest_loop(function, kernel.multiply)
    cells = [kernel.name, kernel.level, str(rows), str(sum("[sp" in line for line in loop))]
    for core, best in CORES.items():
        if LEVELS.index(best) < LEVELS.index(kernel.level):
            cells.append("")
            continue
        rate = products_per_cycle(loop, kernel.multiply, core)
        cells.append(f"{rate:.1f}, {rate / peak(kernel.multiply, core):.0%}")
    return cells


def main() -> None:
    print(f"Estimates by {MCA}, not measurements: multiply-adds per cycle in each inner loop,")
    print("and their share of what a loop of that one instruction reaches on the same model.\n")
    header = ["Kernel", "Level", "Rows", "Stack accesses", *CORES]
    print(table(header, [estimate(kernel) for kernel in KERNELS]))


if __name__ == "__main__":
    main()
