"""The debugger on the real HTP library: networks that go wrong there, and healthy look-alikes."""

import json

import pytest

from tests.cases.htp_faults import NETWORKS
from tests.e2e.program import release

FAULTY = [name for name in NETWORKS if not name.startswith("healthy")]
HEALTHY = [name for name in NETWORKS if name.startswith("healthy")]
UINT8 = {"qdq_conv_bias_scale"}
LEAST_SHARE_OF_KINDS = 0.8


def examine(name, folder, *flags):
    """Returns None if the network passes and is called healthy, else whether the kind is right."""
    case = NETWORKS[name]().write(folder / name)
    truth = json.loads((case / "truth.json").read_text())
    (case / "truth.json").unlink()
    target = (case, "--backend", "qnn", *flags)
    test = ("test", *target, "--max-error", 5e-2 if name in UINT8 else 1e-2)
    if "--no-workarounds" in flags:
        assert release.placements(*target)[truth["culprit"]] == "qnn"
    passes = release(*test, status=(0, 1)).returncode == 0
    report = release.json("debug", *target, "-o", folder / "report", status=0 if passes else 1)
    assert report["verdict"] == ("healthy" if passes else "faulty"), name
    if passes:
        assert report["target_builds"] <= 3
        return None
    (culprit,) = report["culprits"]
    assert culprit["node"] in (truth["culprit"], truth.get("symptom")), name
    assert report["fix"]["verified"]
    assert report["target_builds"] <= 8
    release(*test, "--overrides", report["fix"]["file"])
    return culprit["kind"] == truth["kind"]


@pytest.mark.parametrize("name", ["div_by_large_value", "exp_overflow"])
def test_a_fault_is_named_and_fixed(name, tmp_path):
    assert examine(name, tmp_path, "--no-workarounds")


@pytest.mark.slow
@pytest.mark.parametrize("name", FAULTY)
def test_by_default_none_goes_wrong(name, tmp_path):
    assert examine(name, tmp_path) is None


@pytest.mark.slow
@pytest.mark.parametrize("flags", [("--no-check",), ("--no-workarounds",)], ids=str)
def test_every_faulty_network(flags, tmp_path, capsys):
    results = {name: examine(name, tmp_path, *flags) for name in FAULTY}
    kinds = {name: is_right for name, is_right in results.items() if is_right is not None}
    with capsys.disabled():
        print(f"\n{flags}: {len(kinds)} of {len(FAULTY)} fail; {sum(kinds.values())} kinds right")
    assert sum(kinds.values()) >= LEAST_SHARE_OF_KINDS * len(kinds) > 0, kinds


@pytest.mark.parametrize("flags", [(), pytest.param(("--no-workarounds",), marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", HEALTHY)
def test_no_healthy_network_is_accused(name, flags, write):
    report = release.json("debug", write(NETWORKS[name]()), "--backend", "qnn", *flags)
    assert (report["verdict"], report["culprits"], report["fix"]) == ("healthy", [], None)
    assert report["target_builds"] <= 3
