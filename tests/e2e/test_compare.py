"""`tensortap compare`: dumps of ours, of MNN and of qnn-net-run, alone and in pairs."""

import json
import shutil

import numpy as np
import pytest

from tests.cases.htp_faults import NETWORKS
from tests.cases.kit import Case, f32, normal, peer_case
from tests.cases.networks import Net
from tests.e2e.foreign_dumps import as_mnn, as_net_run
from tests.e2e.program import read_dump, tensortap

MANIFEST = "manifest_000000.tsv"
KINDS = {
    "ours": lambda dump, _: dump,
    "mnn": as_mnn,
    "float32": as_net_run,
    "native": lambda dump, folder: as_net_run(dump, folder, native="_native"),
}


def make_dump(folder, *words):
    tensortap("run", *words, "--dump-intermediate-outputs", "--dump-dir", folder)
    return folder


def compare(*words, verdict):
    report = tensortap.json("compare", *words, status=int(verdict != "healthy"))
    assert (report["verdict"], report["target_builds"]) == (verdict, 0)
    return report


def culprits(report):
    return [culprit["node"] for culprit in report["culprits"]]


def notes(report):
    return "\n".join(report["notes"])


class Pool:
    """A network whose AveragePool the NPU gets wrong, with dumps of that and of a sound run."""

    culprit = "AveragePool_t5"

    def __init__(self, folder):
        self.case = NETWORKS["average_pool_same_upper"]().write(folder / "case")
        self.model = self.case / "model.onnx"
        self.bad = make_dump(folder / "bad", self.case, "--backend", "qnn", "--no-workarounds")
        self.good = make_dump(folder / "good", self.case, "--precision", "fp16")


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    return Pool(tmp_path_factory.mktemp("pool"))


@pytest.fixture
def copy(pool, tmp_path):
    return shutil.copytree(pool.bad, tmp_path / "copy")


def edit(path, change):
    path.write_bytes(change(path.read_bytes()))


def test_our_dump_needs_no_inputs_and_its_fix_works(pool):
    report = compare(pool.model, pool.bad, verdict="faulty")
    assert [(c["node"], c["kind"]) for c in report["culprits"]] == [(pool.culprit, "wrong-op")]
    assert report["fix"]["verified"] is False
    flags = ["--backend", "qnn", "--no-workarounds", "--overrides", report["fix"]["file"]]
    tensortap("test", pool.case, "--max-error", "1e-2", *flags)


@pytest.mark.parametrize("kind", ["mnn", "float32", "native"])
def test_other_tools_dumps(kind, pool, tmp_path):
    report = compare(pool.case, KINDS[kind](pool.bad, tmp_path / "bad"), verdict="faulty")
    assert culprits(report) == [pool.culprit]
    assert ("1 by order and shape with" if kind == "mnn" else "1 by name alone") in notes(report)
    compare(pool.case, KINDS[kind](pool.good, tmp_path / "good"), verdict="healthy")
    tensortap.refuses("compare", pool.model, tmp_path / "bad", saying=["inputs", "-i"])


# Left out: faults that our lowering does not have, or that tapping every layer cures.
SEEN_IN_DUMPS = sorted(
    set(NETWORKS) - {"average_pool_ceil_mode", "square_overflow", "tanh_after_matmul"}
)


@pytest.mark.slow
@pytest.mark.parametrize("name", SEEN_IN_DUMPS)
def test_every_kind_of_dump_names_the_culprit(name, write, tmp_path):
    case = write(NETWORKS[name]())
    truth = json.loads((case / "truth.json").read_text())
    expected = [truth.get("symptom", truth["culprit"])] if truth["culprit"] else []
    dump = make_dump(tmp_path / "dump", case, "--backend", "qnn", "--no-workarounds")
    for kind, convert in KINDS.items():
        verdict = "faulty" if expected else "healthy"
        report = compare(case, convert(dump, tmp_path / kind), verdict=verdict)
        assert culprits(report) == expected, kind


def chain(length, doubled=()):
    """Layers that all have one shape. Those in `doubled` give twice what they should."""
    n = Net()
    x = n.input(n.normal(1, 16, 32))
    for layer in range(length):
        weights = np.linalg.qr(n.normal(32, 32))[0] * (2 if layer in doubled else 1)
        x = n.op("Neg", n.op("MatMul", x, f32(weights)))
    return n.finish(x)


@pytest.mark.slow
@pytest.mark.parametrize("doubled", [[0], [7, 8], [3, 150], [199]])
def test_mnn_faults_are_placed_among_many_tensors_of_one_shape(doubled, write, tmp_path):
    dump = make_dump(tmp_path / "dump", write(chain(200, doubled)), "--precision", "fp16")
    mnn = as_mnn(dump, tmp_path / "mnn", outputs_first=["t399"])
    report = compare(write(chain(200)), mnn, verdict="faulty")
    assert culprits(report)
    assert set(culprits(report)) <= {f"MatMul_t{2 * layer}" for layer in doubled}
    assert f"MatMul_t{2 * doubled[0]}" in culprits(report)


def test_mnn_dump_of_another_model_blames_nothing(pool, write, tmp_path):
    mnn = as_mnn(
        make_dump(tmp_path / "dump", write(chain(6, range(6))), "--dump-filter", "t*[13579]"),
        tmp_path / "mnn",
    )
    assert "none of the model" in tensortap("compare", pool.case, mnn, status=2).stderr
    assert "too few" in compare(write(chain(6)), mnn, verdict="inconclusive")["reason"]


def test_with_only_outputs_no_layer_is_named(pool, tmp_path):
    last = list(read_dump(pool.bad))[-1]
    report = compare(
        pool.case, as_net_run(pool.bad, tmp_path / "bad", only=[last]), verdict="inconclusive"
    )
    assert "no layer can be named" in report["reason"]
    assert (report["culprits"], report["fix"]) == ([], None)
    compare(pool.case, as_net_run(pool.good, tmp_path / "good", only=[last]), verdict="healthy")


def test_native_files_without_the_suffix_need_the_flag(pool, tmp_path):
    folder = as_net_run(pool.bad, tmp_path / "native", native="")
    assert "--native" in tensortap("compare", pool.case, folder, status=2).stderr
    assert culprits(compare(pool.case, folder, "--native", verdict="faulty")) == [pool.culprit]


def test_names_that_collide_and_integers_that_float32_rounds(write, tmp_path):
    nodes = '"a/b" = Sin(x) "a.b" = Exp("a/b") "7" = Neg("a.b") y = Cos("7") j = Add(i, i)'
    case = write(peer_case(nodes, {"x": normal(2, 3), "i": np.array([2**25 + 1])}, "y, j"))
    folder = as_net_run(make_dump(tmp_path / "dump", case, "--no-fusion"), tmp_path / "results")
    report = compare(case, folder, verdict="healthy")
    assert {layer["tensor"] for layer in report["layers"]} == {"a.b", "7", "y", "j"}
    assert "1 under a name that several share" in notes(report)


@pytest.mark.parametrize("kind", ["ours", "mnn"])
def test_two_dumps_part_at_the_faulty_layer(kind, pool, tmp_path):
    bad = KINDS[kind](pool.bad, tmp_path / "bad")
    for pair in ([pool.good, bad], [bad, pool.good]):
        report = compare(pool.model, *pair, verdict="faulty")
        assert culprits(report) == [pool.culprit]
        assert "first part at 't5'" in notes(report)
        assert f"'{bad}' is the wrong one" in notes(report)


def test_identical_dumps_are_healthy_even_if_both_are_wrong(pool, copy):
    report = compare(pool.model, pool.bad, copy, verdict="healthy")
    assert "identical" in report["reason"]
    assert "compare one alone" in notes(report)


def test_a_fault_that_both_dumps_have_is_not_where_they_part(write, tmp_path):
    dumps = [
        as_net_run(make_dump(tmp_path / "dump", write(chain(6, doubled))), tmp_path / name)
        for name, doubled in {"old": [1], "new": [1, 4]}.items()
    ]
    assert culprits(compare(write(chain(6)), *dumps, verdict="faulty")) == ["MatMul_t8"]


def test_the_worst_of_many_executions_is_reported(write, tmp_path):
    case = Case("(float[1] x) => (float[1] y) { y = Neg(x) }")
    for x in range(1, 13):
        case.call({"x": x}, -x)
    folder = write(case)
    dump = make_dump(tmp_path / "dump", folder)
    same = shutil.copytree(dump, tmp_path / "same")
    f32([5]).tofile(dump / read_dump(dump, 10)["y"]["file"])
    for kind, convert in KINDS.items():
        report = compare(folder, convert(dump, tmp_path / kind), verdict="faulty")
        assert [(c["node"], c["sample"]) for c in report["culprits"]] == [("Neg_y", 10)], kind
    f32([5]).tofile(same / read_dump(same, 3)["x"]["file"])
    assert "input 'x' differs" in tensortap("compare", folder, dump, same, status=2).stderr


def test_a_filtered_dump_clears_and_blames_only_what_it_shows(pool, tmp_path):
    flags = [pool.case, "--backend", "qnn", "--no-workarounds", "--dump-filter"]
    dump = make_dump(tmp_path / "dump", *flags, "t[45]")
    tensortap.refuses("compare", pool.model, dump, saying=["filtered", "-i"])
    assert culprits(compare(pool.case, dump, verdict="faulty")) == [pool.culprit]
    report = compare(pool.case, make_dump(dump, *flags, "t[26]"), verdict="inconclusive")
    assert "no layer can be named" in report["reason"]
    report = compare(
        pool.case, make_dump(dump, *flags[:1], flags[-1], "t4"), verdict="inconclusive"
    )
    assert "was not dumped" in report["reason"]


@pytest.mark.slow
def test_a_dump_of_a_compiled_file_is_compared_with_its_source(pool, write, tmp_path):
    compiled = tmp_path / "compiled.onnx"
    tensortap(
        "compile", pool.case, "--no-workarounds", "--dump-intermediate-outputs", "-o", compiled
    )
    dump = make_dump(tmp_path / "dump", compiled, "-i", pool.case)
    assert culprits(compare(pool.model, dump, verdict="faulty")) == [pool.culprit]
    assert "has no node" in tensortap("compare", write(chain(2)), dump, status=2).stderr


def test_a_manifest_as_editors_save_it(pool, copy):
    clean = compare(pool.model, copy, verdict="faulty")
    edit(copy / MANIFEST, lambda text: b"\xef\xbb\xbf\r\n" + text.replace(b"\n", b"  \r\n\r\n"))
    edit(copy / "dump.json", lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
    assert compare(pool.model, copy, verdict="faulty") == clean


RAW = "execution_*_t5.raw"
DAMAGE = {
    "another model": ("dump.json", lambda t: t.replace(b"crc32:", b"crc32:0")),
    "upgrade": ("dump.json", lambda t: t.replace(b'format_version": 1', b'format_version": 2')),
    "manifests for 1": ("dump.json", lambda t: t.replace(b'executions": 1', b'executions": 2')),
    "dump.json' is not JSON": ("dump.json", lambda t: t[:40]),
    "has no dump.json": ("dump.json", None),
    "manifests for 0": (MANIFEST, None),
    "lists no tensors": (MANIFEST, lambda _: b""),
    "not in the dump's folder": (MANIFEST, lambda t: t.replace(b"\texecution", b"\t../execution")),
    "no column 'index'": (MANIFEST, lambda t: t.replace(b"\t", b",")),
    "near index 2": (MANIFEST, lambda t: t.replace(b"\n2\t", b"\n99\t")),
    "none of QNN's": (MANIFEST, lambda t: t.replace(b"\t534\t", b"\t7\t")),
    "not UTF-8": (MANIFEST, lambda t: t.decode().encode("utf-16")),
    "has 10 bytes": (RAW, lambda t: t[:10]),
    "is incomplete": (RAW, None),
}


@pytest.mark.parametrize("words", DAMAGE)
def test_damage_is_named(words, pool, copy):
    pattern, change = DAMAGE[words]
    [path] = copy.glob(pattern)
    if change:
        edit(path, change)
    else:
        path.unlink()
    message = tensortap("compare", pool.model, copy, status=2).stderr.splitlines()[-1]
    assert words in message
    assert str(copy) in message


def test_a_folder_that_is_no_dump(pool):
    tensortap.refuses("compare", pool.model, pool.case, saying=["is not a dump", "Result_N"])


@pytest.mark.parametrize("name", ["healthy_attention_mask", "healthy_relu_in_quantisation_range"])
def test_float32_files_of_a_sound_npu_are_healthy(name, write, tmp_path):
    case = write(NETWORKS[name]())
    dump = as_net_run(make_dump(tmp_path / "dump", case, "--backend", "qnn"), tmp_path / "output")
    assert compare(case, dump, verdict="healthy")["target"]["precision"] == "float16"


def test_inputs_given_beside_a_dump_that_holds_its_own_must_be_those(pool, tmp_path):
    compare(pool.model, pool.good, "-i", pool.case, verdict="healthy")
    np.save(tmp_path / "other.npy", normal(1, 4, 7, 7))
    words = ("compare", pool.model, pool.good, "-i", tmp_path / "other.npy")
    tensortap.refuses(*words, saying=["'x0'", "leave out -i"])
