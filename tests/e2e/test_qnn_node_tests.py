"""ONNX's node tests on the NPU: no crash, no wrong answer, and more of them than the peer."""

import fnmatch

import pytest

from bench import npu_peer
from tests.cases.node_tests import write_node_tests
from tests.e2e.program import release

pytestmark = pytest.mark.slow

BOUND = 2e-2
RIGHT_WITH_NO_FALLBACK = 1588
NPU = ("--backend", "qnn", "--max-error", BOUND)

# The tests that may miss the bound, and why. Every pattern must match one that does.
EXCUSED = {
    "dynamicquantizelinear_expanded": "a value lies half way between two codes",
    "averagepool_3d_dilations_large_count_include_pad_is_1_ceil*True": "see docs/figures.md",
}


def test_node_tests(tmp_path):
    models, _ = write_node_tests(tmp_path)
    # A crash has another exit status.
    report = release.json("test", *models, *NPU, "--no-fallback", cwd=tmp_path, status=(0, 1, 2, 3))
    alone = {case["name"]: case for case in report["cases"]}
    rest = [name for name, case in alone.items() if case["result"] == "refused"]
    report = release.json("test", *rest, *NPU, cwd=tmp_path, status=(0, 1, 2))
    results = alone | {case["name"]: case for case in report["cases"]}
    wrong = {name for name, case in results.items() if case["result"] == "mismatch"}
    refused = {name for name, case in results.items() if case["result"] == "refused"}

    peers = npu_peer.run_all([tmp_path / name / "test_data_set_0" for name in models])
    ours = sum(case["result"] == "passed" for case in alone.values())
    theirs = sum(peer.get("max_error", 1) <= BOUND for peer in peers)
    print(f"right with no fallback, of {len(models)}: {ours}, and for the peer {theirs}")
    print(f"with fallback: {len(wrong)} wrong, {len(refused)} refused")

    excused = {pattern: fnmatch.filter(wrong, f"test_{pattern}") for pattern in EXCUSED}
    assert wrong == {name for names in excused.values() for name in names}
    assert all(excused.values())
    assert {name for name in refused if "flexattention" not in name} == set()
    assert ours == RIGHT_WITH_NO_FALLBACK > theirs
