"""llama-bench on TAP-CPU beside ggml's own CPU backend, as Markdown.

conda-forge's ggml uses no more than SSE3, so one built for this machine is timed as well. A speed
is the best of all rounds, in which the devices take turns.
"""

import argparse
import dataclasses
import itertools
import json
import os
import subprocess
import sys

from bench.programs import ROOT
from bench.tables import table
from zoo.cache import cache
from zoo.llama_cpp import PROGRAMS, gguf_file

PLUGIN = ROOT / "build/ggml/libggml-tensortap.so"
NATIVE_GGML = cache() / "llama.cpp/native/lib/libggml.so.0"
HOSTS = {"conda-forge's": {}, "Built here": {"LD_PRELOAD": str(NATIVE_GGML)}}
# What each part needs, and the command that makes it. The loader would ignore a missing preload.
NEEDS = {
    PROGRAMS / "llama-bench": "scripts/setup.sh llama",
    NATIVE_GGML: "scripts/setup.sh peers",
    PLUGIN: "make ggml",
}
# A child's peak memory starts from its parent's, so a small process stands between it and this one.
MEASURED = """
import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss)
sys.exit(status != 0)
"""
MODELS = dict.fromkeys(["Q8_0", "Q4_0"], "smollm2-135m")
MODELS |= dict.fromkeys(
    ["Q4_K_M", "Q5_K_M", "Q6_K", "Q4_1", "Q5_0", "Q5_1", "IQ4_NL", "BF16"], "seeded"
)
# A name here stands for Q4_0 weights, and a KV cache of that type which already holds 512 tokens.
CACHES = {f"{kind} cache": ["-ctk", kind, "-ctv", kind, "-d", "512"] for kind in ("q8_0", "q4_0")}
WORK = ["-p", "256", "-n", "32", "-r", "2", "-fa", "1"]


@dataclasses.dataclass
class Best:
    prompt: float = 0  # tokens a second
    generation: float = 0
    memory_mb: float = 0


def measure(host: str, kind: str, threads: int, device: str, best: Best) -> None:
    environment = {**os.environ, **HOSTS[host], "GGML_BACKEND_PATH": str(PLUGIN)}
    if device == "none":
        del environment["GGML_BACKEND_PATH"]
    weights = "Q4_0" if kind in CACHES else kind
    model = gguf_file(MODELS[weights], weights)
    command = [str(PROGRAMS / "llama-bench"), "-m", str(model), "-dev", device]
    command += ["-t", str(threads), "-o", "json", *WORK, *CACHES.get(kind, [])]
    measured = [sys.executable, "-S", "-c", MEASURED, *command]
    done = subprocess.run(measured, env=environment, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed")
    report, kilobytes = done.stdout.rsplit(maxsplit=1)
    prompt, generation = (max(test["samples_ts"]) for test in json.loads(report))
    best.prompt = max(best.prompt, prompt)
    best.generation = max(best.generation, generation)
    best.memory_mb = max(best.memory_mb, int(kilobytes) / 1024)


def compare(host: str, kind: str, threads: int, rounds: int) -> list[str]:
    ours, theirs = Best(), Best()
    for _ in range(rounds):
        measure(host, kind, threads, "TAP-CPU", ours)
        measure(host, kind, threads, "none", theirs)
    pairs = zip(dataclasses.astuple(ours), dataclasses.astuple(theirs), strict=True)
    return [host, kind, str(threads), *(f"{a:.0f} / {b:.0f} = {a / b:.2f}" for a, b in pairs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--types", nargs="+", choices=[*MODELS, *CACHES], default=[*MODELS, *CACHES]
    )
    parser.add_argument("--hosts", nargs="+", choices=HOSTS, default=list(HOSTS))
    args = parser.parse_args()
    for path, command in NEEDS.items():
        if not path.exists():
            sys.exit(f"'{path}' is missing; run '{command}'")
    settings = itertools.product(args.hosts, args.types, args.threads)
    rows = [compare(host, kind, threads, args.rounds) for host, kind, threads in settings]
    header = ["ggml", "Type", "Threads", "Prompt, tokens/s", "Generation", "Peak memory, MB"]
    print(table(header, rows))


if __name__ == "__main__":
    main()
