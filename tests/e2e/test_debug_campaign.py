"""The debugger on faults that a test-only worker injects into the CPU backend in FP16."""

import pytest

from tests.cases.kit import normal, peer_case
from tests.cases.networks import Net
from tests.e2e.program import release
from tests.faults import campaign
from zoo.catalogue import case

# The data set of each model.
MODELS = {"resnet18": 0, "pplcnet": 0, "minilm": 1, "paraformer-decoder-random": 1}
FAULTS_PER_MODEL = 56


def test_a_slice_of_the_campaign(tmp_path):
    tally = campaign.Tally()
    campaign.run(campaign.one_data_set(case("minilm"), 1, tmp_path / "case"), 8, 0, tmp_path, tally)
    assert tally.harmful >= 6
    assert tally.named_first == tally.verified == tally.harmful, tally.misses
    assert tally.kind_right >= tally.harmful - 1, tally.misses


@pytest.mark.slow
def test_the_campaign(tmp_path, capsys):
    tally = campaign.Tally()
    for seed, (name, number) in enumerate(MODELS.items(), 1):
        folder = campaign.one_data_set(case(name), number, tmp_path / name)
        campaign.run(folder, FAULTS_PER_MODEL, seed, tmp_path, tally)
    with capsys.disabled():
        print(f"\n{tally}")
    # Rounding differs between processors, and decides whether a few faults count.
    assert tally.named_first == tally.verified == tally.harmful >= 195, tally.misses
    assert tally.kind_right >= tally.harmful - 2, tally.misses
    assert tally.most_builds <= 5


@pytest.mark.slow
@pytest.mark.parametrize("target", [("--precision", "fp16"), ("--backend", "qnn")])
@pytest.mark.parametrize("name", MODELS)
def test_no_false_alarm(name, target):
    assert release.json("debug", case(name), *target)["target_builds"] <= 3


def test_independent_faults_are_all_found(write, tmp_path):
    nodes = """
        a = MatMul(x, w) b = Softsign(a) c = MatMul(b, w) d = Softsign(c)
        e = Softsign(x) y = Sum(d, e, b)
    """
    folder = write(peer_case(nodes, {"x": normal(16, 32)}, w=normal(32, 32) / 5))
    faults = [("encoding", 0.2, "a"), ("layout", 0, "d"), ("saturation", 1, "e")]
    report = campaign.debug(folder, tmp_path, faults)
    found = {culprit["node"]: culprit["kind"] for culprit in report["culprits"]}
    assert found == {"MatMul_a": "encoding", "Softsign_d": "layout", "Softsign_e": "saturation"}
    assert report["fix"]["verified"]


def test_a_fault_that_reaches_no_output_is_only_a_note(write, tmp_path):
    nodes = "a = Softsign(x) b = Mul(a, faint) y = Add(b, x)"
    folder = write(peer_case(nodes, {"x": normal(16, 32)}, faint=normal(32) * 1e-3))
    report = campaign.debug(folder, tmp_path, [("layout", 0, "a")])
    assert report["verdict"] == "healthy"
    assert any("Softsign_a" in note for note in report["notes"])


def test_builds_do_not_grow_with_depth(write, tmp_path):
    builds = set()
    for length in (2, 100):
        n = Net()
        x = n.input(n.normal(16, 32))
        for _ in range(length):
            x = n.op("Add", x, n.op("Softsign", n.dense(x, gain=0.1)))
        report = campaign.debug(write(n.finish(x)), tmp_path, [("layout", 0, "t2")])
        assert [culprit["node"] for culprit in report["culprits"]] == ["Add_t2"]
        builds.add(report["target_builds"])
    assert builds == {3}


def test_a_fault_in_a_loop_is_named(write, tmp_path):
    body = "(int64 i, bool c, float[4,8] v) => (bool d, w) { d = Identity(c) w = Softsign(v) }"
    nodes = f'a = Relu(x) y = Loop <body = body {body}> (n, "", a)'
    folder = write(peer_case(nodes, {"x": normal(4, 8)}, n=3))
    (culprit,) = campaign.debug(folder, tmp_path, [("encoding", 0.2, "w")])["culprits"]
    assert (culprit["node"], culprit["kind"]) == ("Loop_y/body/Softsign_w", "encoding")


def test_a_fault_that_a_tap_cures_is_traced_to_its_pair(write, tmp_path, monkeypatch):
    nodes = "a = Softsign(x) b = Neg(a) c = Softsign(b) d = Neg(c) y = Softsign(d)"
    folder = write(peer_case(nodes, {"x": normal(16, 32)}))
    monkeypatch.setenv("TENSORTAP_CURE", "b")
    report = campaign.debug(folder, tmp_path, [("wrong-op", 0, "c")])
    (culprit,) = report["culprits"]
    assert (culprit["node"], culprit["with"]) == ("Softsign_c", ["Neg_b"])
    assert report["taps_change_result"]
    assert report["fix"]["verified"]


def test_a_model_is_healthy_under_its_own_fix(write, tmp_path):
    nodes = "squared = Mul(x, x) mean = ReduceMean <axes = [-1]> (squared) y = Sqrt(mean)"
    target = (write(peer_case(nodes, {"x": normal(4, 32) * 400})), "--precision", "fp16")
    report = release.json("debug", *target, "-o", tmp_path / "first", status=1)
    assert report["culprits"][0]["kind"] == "overflow"
    again = release.json("debug", *target, "--overrides", report["fix"]["file"])
    assert (again["verdict"], again["notes"]) == ("healthy", [])
