"""What a user sees of the debugger's report: its text, folder, page and reproducer."""

import json
import re
import shlex
import subprocess
from html.parser import HTMLParser
from urllib.parse import unquote

import numpy as np
import onnx
import pytest

from tests.cases import htp_faults
from tests.cases.kit import f32, normal, peer_case
from tests.e2e.program import FP16, RAW_NPU, SPECTROMETER, files_in, release, tensortap

MARKUP = "</script></td><img src=x onerror=\"document.title='ran'\">&amp;"


def overflowing():
    # Without the Transpose the square would never be stored.
    nodes = "a = Relu(x) square = Mul(a, a) column = Transpose(square) y = Sqrt(column)"
    return peer_case(nodes, {"x": f32([[1, 2, 1000, 2000]])})


def lines_of(done):
    return dict(re.findall(r"^(\w+) {2,}(.*)", done.stdout, re.MULTILINE))


def check_reproducer(folder):
    """Follows its README, and returns its ops."""
    model = onnx.load(folder / "model.onnx")
    onnx.checker.check_model(model, full_check=True)
    (command,) = re.findall(r"^ +tensortap (.*)", (folder / "README.txt").read_text(), re.MULTILINE)
    assert "(mismatch)" in tensortap(*shlex.split(command), cwd=folder, status=1).stdout
    tensortap("test", folder, "--max-error", shlex.split(command)[-1])
    return [node.op_type for node in model.graph.node]


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags = []
        self.attributes = set()
        self.texts = []
        self.links = []
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}
        self.links += [value for name, value in attrs if name == "href"]

    def handle_data(self, data):
        self.texts.append(data)


def test_a_fault_is_told_saved_and_fixed(write, tmp_path):
    case = write(overflowing())
    done = tensortap("debug", case, *FP16, cwd=tmp_path, status=1)
    lines = lines_of(done)
    assert lines["Verdict"].startswith("faulty")
    assert lines["Culprit"] == "'Mul_square' (Mul)"
    assert lines["Kind"].startswith("overflow")
    assert lines["Check"].startswith("verified")
    assert re.search(r"Worst layers.*\nMul_square", done.stdout)
    assert "sample 1 of 1" in done.stderr
    report = json.loads((tmp_path / "tensortap_debug/debug.json").read_text())
    tensortap("test", case, *FP16, "--max-error", 1e-2, status=1)
    tensortap(
        "test", case, *FP16, "--max-error", 1e-2, "--overrides", tmp_path / report["fix"]["file"]
    )
    assert check_reproducer(tmp_path / report["reproducer"]) == ["Mul"]


def test_the_first_sample_to_diverge_is_named(write, tmp_path):
    nodes = "square = Mul(x, x) column = Transpose(square) y = Sqrt(column)"
    case = peer_case(nodes, {"x": f32([[1, 2]])})
    folder = write(case.ask_peer(x=f32([[3, 4]])).ask_peer(x=f32([[5, 900]])))
    lines = lines_of(tensortap("debug", folder, *FP16, cwd=tmp_path, status=1))
    assert "the first to diverge is sample 2 (test_data_set_2)" in lines["Samples"]


def test_the_report_says_what_to_do_next(write, tmp_path):
    """The culprit's results pass through eight more nodes that cannot hold them."""
    turns = " ".join(f"t{i + 1} = {('Transpose', 'Abs')[i % 2]}(t{i})" for i in range(6))
    nodes = f"a = Relu(x) t0 = Exp(a) {turns} b = Add(t6, k) y = Log(b)"
    case = peer_case(nodes, {"x": f32([[1, 2]])}, k=f32(3))
    scopes = "['', 'encoder', 'encoder.block.7.act', 'exp']"
    case.model.graph.node[1].metadata_props.add(key="pkg.torch.onnx.name_scopes", value=scopes)
    model = write(case).rename(tmp_path / "it's $HOME") / "model.onnx"
    for name, values in (("calm", [1, 2]), ("loud", [1, 20])):
        np.save(tmp_path / f"{name}.npy", f32([values]))
    (tmp_path / "list.txt").write_text("calm.npy\nloud.npy\n")
    words = ("--input-list", "list.txt", *FP16, "--no-fusion", "-o", "my report")
    lines = lines_of(tensortap("debug", model, *words, cwd=tmp_path, status=1))
    moved = [f"'{node.name}'" for node in case.model.graph.node[1:]]
    assert lines["Verdict"] == "faulty: 1 layer is at fault, and the fix moves 9 nodes to the CPU"
    assert lines["Fix"] == f"run {', '.join(moved[:-1])} and {moved[-1]} on the CPU"
    assert (lines["Model"], lines["Module"]) == (str(model), "encoder.block.7.act")
    assert (
        "'Exp_t0' (Exp) in encoder.block.7.act, whose results reach 4.85e+08" in lines["Overflow"]
    )
    assert "sample 1 (loud.npy)" in lines["Samples"]
    assert "max 20," in tensortap(*shlex.split(lines["Next"])[1:], cwd=tmp_path).stdout
    page = Page((tmp_path / "my report/report.html").read_text())
    assert {lines[label] for label in ("Model", "Module", "Fix", "Next")} <= set(page.texts)
    assert "fix.json" in page.links
    assert not any("Infinity" in text for text in page.texts)


def test_a_healthy_run_writes_only_where_told_and_leaves_nothing_stale(write, tmp_path):
    case = write(overflowing())
    out = tmp_path / "out"
    assert tensortap.json("debug", case, cwd=tmp_path)["fix"] is None
    assert not (tmp_path / "tensortap_debug").exists()
    tensortap("debug", case, *FP16, "-o", out, status=1)
    (out / "notes.txt").write_text("mine")
    tensortap("debug", case, "-o", out)
    assert {path.name for path in out.iterdir()} == {"debug.json", "report.html", "notes.txt"}


def test_no_input_is_lost(write, tmp_path):
    case = write(overflowing())
    out = tmp_path / "tensortap_debug"
    tensortap("debug", case, *FP16, "-o", out, status=1)
    before = files_in(out)
    reproducer = out / "reproducer"
    given = f"x={reproducer}/test_data_set_0/input_0.pb"
    for inputs in ([reproducer], [case, "-i", given]):
        tensortap.refuses("debug", *inputs, *FP16, "-o", out, saying=["would replace the input"])
    report = tensortap.json("debug", reproducer, *FP16, cwd=tmp_path, status=1)
    assert report["page"] == "tensortap_debug_2/report.html"
    assert files_in(out) == before
    tensortap("debug", case, *FP16, "--overrides", out / "fix.json", "-o", out)
    assert (out / "fix.json").read_bytes() == before["fix.json"]


def test_a_reproducer_does_without_shape_arithmetic(write, tmp_path):
    nodes = "a = Relu(x) s = Shape(a) k = Cast <to = 1> (s) b = Abs(a) c = Pow(b, k) y = Log(c)"
    case = write(peer_case(nodes, {"x": f32([1, 2, 100, 200])}))
    tensortap("debug", case, *FP16, "-o", tmp_path / "out", status=1)
    assert check_reproducer(tmp_path / "out/reproducer") == ["Pow"]


def test_a_fault_of_htp_has_its_ops_and_a_reproducer_that_names_the_sdk(tmp_path):
    report = tensortap.json("debug", SPECTROMETER, *RAW_NPU, "-o", tmp_path, status=1)
    assert [culprit["node"] for culprit in report["culprits"]] == ["normalise"]
    lowerings = {layer["node"]: layer["lowering"] for layer in report["layers"]}
    assert lowerings["normalise"] == "ElementWiseDivide"
    assert "ElementWiseDivide" in Page((tmp_path / "report.html").read_text()).texts
    assert check_reproducer(tmp_path / "reproducer") == ["Div"]
    assert re.search(
        r"SoC: SM8650\nQNN SDK: v?\d", (tmp_path / "reproducer/README.txt").read_text()
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "ops"),
    [
        ("tanh_after_matmul", ["MatMul", "Tanh"]),
        ("qdq_tanh_after_matmul", ["MatMul", "Tanh"]),
        ("qdq_conv_bias_scale", ["Conv"]),
        ("epsilon_underflow_before_log", ["Add", "Log"]),
    ],
)
def test_a_reproducer_has_the_neighbours_that_its_fault_needs(name, ops, write, tmp_path):
    out = tmp_path / "out"
    case = write(getattr(htp_faults, name)())
    tensortap("debug", case, "--backend", "qnn", "--no-workarounds", "-o", out, status=1)
    assert [op for op in check_reproducer(out / "reproducer") if "Linear" not in op] == ops


def write_with_odd_names(write):
    """The culprit's name is markup, and other names hold a newline and bytes outside UTF-8."""
    case = overflowing()
    first, culprit, *_ = case.model.graph.node
    first.name = "two\nlines"
    culprit.name = MARKUP
    first.output[0] = culprit.input[0] = culprit.input[1] = "not_utf8"
    folder = write(case)
    model = folder / "model.onnx"
    model.write_bytes(model.read_bytes().replace(b"not_utf8", b"not\xff\xfe<b>"))
    return folder


def test_names_stay_text(write, tmp_path):
    out = tmp_path / "out"
    done = tensortap("debug", write_with_odd_names(write), *FP16, "-o", out, status=1)
    assert lines_of(done)["Culprit"] == f"'{MARKUP}' (Mul)"
    assert json.loads((out / "debug.json").read_text())["culprits"][0]["node"] == MARKUP
    page = Page((out / "report.html").read_text(encoding="utf-8"))
    assert {MARKUP, "not??<b>", "two?lines"} <= set(page.texts)
    assert page.tags.count("script") == 1
    assert page.tags.count("svg") == 4
    assert not page.attributes & {"src", "onerror"}
    assert page.links == ["reproducer/README.txt", "debug.json"]


def test_a_fix_whose_name_json_cannot_hold_leaves_the_rest_of_the_report(write, tmp_path):
    model = write(overflowing()) / "model.onnx"
    model.write_bytes(model.read_bytes().replace(b"Mul_square", b"Mul\xffsquare"))
    out = tmp_path / "out"
    done = tensortap("debug", model.parent, *FP16, "-o", out, status=1)
    assert "the fix cannot be saved" in done.stdout
    assert json.loads((out / "debug.json").read_text())["fix"]["file"] is None
    assert {path.name for path in out.iterdir()} == {"debug.json", "report.html", "reproducer"}


def ask_browser(page, script, tmp_path):
    """Loads the page, and gives the value of a JavaScript function's body."""
    probe = tmp_path / "probe.html"
    run = (
        f"document.body.dataset.answer = encodeURIComponent(JSON.stringify((() => {{{script}}})()))"
    )
    probe.write_text(page.read_text().replace("</body>", f"<script>{run}</script></body>"))
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    # Chromium's sandbox cannot start as root, which CI is.
    command = ["chromium", "--headless", "--no-sandbox", f"--user-data-dir={tmp_path / 'profile'}"]
    done = subprocess.run(
        [*command, *offline, "--dump-dom", probe.as_uri()],
        capture_output=True,
        text=True,
        check=True,
    )
    return json.loads(unquote(re.search(r'data-answer="([^"]*)"', done.stdout)[1]))


@pytest.mark.slow
def test_a_browser_shows_names_as_text(write, tmp_path):
    out = tmp_path / "out"
    tensortap("debug", write_with_odd_names(write), *FP16, "-o", out, status=1)
    script = """return [document.title, document.images.length,
                        document.querySelector('tr.culprit').cells[1].textContent]"""
    assert ask_browser(out / "report.html", script, tmp_path) == ["tensortap: faulty", 0, MARKUP]


@pytest.mark.slow
def test_a_browser_sorts_and_filters_5000_layers(write, tmp_path):
    chain = " ".join(f"t{i + 1} = {('Sin', 'Cos')[i % 2]}(t{i})" for i in range(5000))
    case = write(peer_case(chain, {"t0": normal(16)}, "t5000"))
    release("debug", case, *FP16, "--no-fusion", "-o", tmp_path / "out")
    script = """
        const rows = () => [...document.querySelectorAll('#layers tbody tr:not([hidden])')];
        document.querySelectorAll('#layers th')[6].click();
        const own = rows().map(row => Number(row.cells[6].textContent));
        const input = document.querySelector('input');
        input.value = 'cos_T5000';
        input.dispatchEvent(new Event('input'));
        return [own, rows().length, document.querySelectorAll('svg *').length];
    """
    own, found, shapes = ask_browser(tmp_path / "out/report.html", script, tmp_path)
    assert len(own) == 5000
    assert own[0] > own[-1]
    assert np.all(np.diff(own) <= 0)
    assert found == 1
    assert shapes < 50
