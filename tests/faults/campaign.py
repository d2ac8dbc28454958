"""Injects seeded faults at random layers of a model, and scores what the debugger says of them."""

import dataclasses

import numpy as np

from tests.e2e.program import release

KINDS = [
    "overflow",
    "underflow",
    "saturation",
    "precision",
    "encoding",
    "layout",
    "dead-input",
    "wrong-op",
]
# These share their input's memory, so spoiling one would spoil another layer's tensor too.
VIEWS = {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity"}
FAULTY_WORKER = release.path.with_name("tensortap-faulty-worker")


def debug(case, folder, faults=()):
    """`faults` are (kind, strength, tensor)."""
    lines = "\n".join(" ".join(map(str, fault)) for fault in faults)
    environment = {"TENSORTAP_WORKER": str(FAULTY_WORKER), "TENSORTAP_FAULTS": lines}
    flags = ("--precision", "fp16", "--threads", 1, "-o", folder / "report")
    return release.json("debug", case, *flags, env=environment, status=(0, 1))


def one_data_set(case, number, folder):
    folder.mkdir()
    (folder / "model.onnx").symlink_to(case / "model.onnx")
    (folder / "test_data_set_0").symlink_to(case / f"test_data_set_{number}")
    return folder


@dataclasses.dataclass
class Tally:
    injected: int = 0
    harmful: int = 0  # the outputs' error is past the bound, and three times that without a fault
    named_first: int = 0
    kind_right: int = 0
    verified: int = 0
    most_builds: int = 0
    misses: list = dataclasses.field(default_factory=list)


def run(case, count, seed, folder, tally):
    unharmed = debug(case, folder)
    assert unharmed["verdict"] == "healthy"
    layers = [
        layer
        for layer in unharmed["layers"]
        if layer["storage"]["dtype"] == "float16" and layer["op"] not in VIEWS
    ]
    random = np.random.default_rng(seed)
    for number in range(count):
        kind, layer = KINDS[number % len(KINDS)], layers[random.integers(len(layers))]
        fault = (kind, round(random.random(), 2), layer["tensor"])
        report = debug(case, folder, [fault])
        tally.injected += 1
        error = np.inf if report["error"] is None else report["error"]
        if error <= max(report["bound"], 3 * unharmed["error"]):
            continue
        first = report["culprits"][0] if report["culprits"] else {"node": None, "kind": None}
        is_named = first["node"] == layer["node"]
        tally.harmful += 1
        tally.named_first += is_named
        tally.kind_right += is_named and first["kind"] == kind
        tally.verified += bool(report["fix"] and report["fix"]["verified"])
        tally.most_builds = max(tally.most_builds, report["target_builds"])
        if not is_named or first["kind"] != kind:
            said = f"{first['node']} {first['kind']}" if first["node"] else report["reason"]
            tally.misses.append(f"{fault} in {layer['op']}: {said}")
