"""The manual is true: its tables are current, its links lead somewhere, and its commands work."""

import os
import re
import shutil
import sys

import numpy as np
import onnx
import pytest
from PIL import Image

from tests.cases.kit import normal
from tests.devices.links import Pipes, script
from tests.e2e.foreign_dumps import as_mnn, as_net_run
from tests.e2e.program import ROOT, execute, release
from tests.e2e.test_buckets import attention
from tests.e2e.test_streaming import save_chunks, stream
from tests.mnn.writer import Net
from tests.package.checkout import copy_checkout
from tests.quantizer.models import cnn
from tests.unit.models import MODELS
from zoo.cache import cache
from zoo.inputs import PHOTOS, photo
from zoo.torch_environment import torch_python

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
GUIDE = ROOT / "docs/guide.md"
DOWNLOADS = re.compile(r"^pip install|zoo\.llama_cpp", re.MULTILINE)

# The targets have built and started these very tests, so they are only looked up.
STAND_INS = 'make() { command make --dry-run --directory "$CHECKOUT" "$@" >/dev/null; }\n'


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language):
    for page in PAGES:
        if page != GUIDE and (text := "".join(blocks(page, language))):
            marks = [pytest.mark.slow] if DOWNLOADS.search(text) else []
            yield pytest.param(page, id=page.name, marks=marks)


@pytest.fixture
def shell(tmp_path):
    """Runs a command in a built checkout that has the files which the pages call the user's."""
    folder = copy_checkout(tmp_path / "checkout")
    (folder / "build").mkdir()
    for preset in ("release", "aarch64", "ggml"):
        (folder / "build" / preset).symlink_to(ROOT / "build" / preset)
    link = Pipes(tmp_path)
    script(link.bin / "adb", 'exec ssh -T -- board "${@: -1}"')
    onnx.save(MODELS["dense"], folder / "model.onnx")
    onnx.save(attention().model, folder / "encoder.onnx")
    onnx.save(stream().model, folder / "stream.onnx")
    save_chunks(folder / "chunks", normal(3, 1, 4))
    net = Net()
    net.op("MatMul", net.input(normal(1, 8), name="x"), normal(8, 4))
    (folder / "model.mnn").write_bytes(net.to_bytes())
    np.save(folder / "input.npy", normal(1, 8))
    (folder / "list.txt").write_text("input.npy\n")
    dump = folder / "phone_dump"
    flags = ["-i", "input.npy", "--dump-intermediate-outputs", "--dump-dir", dump]
    release("run", "model.onnx", *flags, cwd=folder)
    as_mnn(dump, folder / "qnn_intermediate_outputs")
    as_net_run(dump, folder / "output")
    for name in ("old_sdk_dump", "new_sdk_dump"):
        shutil.copytree(dump, folder / name)
    env = os.environ | {
        "PATH": f"{release.path.parent}:{link.env['PATH']}",
        "PYTHONPATH": str(ROOT / "build/python"),
        "CHECKOUT": str(ROOT),
        "TENSORTAP_CACHE": str(cache()),
    }

    return lambda *words, status=0: execute(*words, status=status, cwd=folder, env=env).stdout


@pytest.mark.parametrize("page", list(pages_with("sh")))
def test_commands(page, shell):
    text = "".join(blocks(page, "sh"))
    if "pip install" in text:
        shell(sys.executable, "-m", "venv", "../venv")
        text = "unset PYTHONPATH TENSORTAP_QNN_PATH QNN_SDK_ROOT\n. ../venv/bin/activate\n" + text
    shell("bash", "-euc", STAND_INS + text)


@pytest.mark.parametrize("page", list(pages_with("console")))
def test_transcripts(page, shell):
    """Figures may differ with the library's version, and "..." stands for lines left out."""

    def without_figures(text):
        return [re.sub(r"[\d.e+-]*\d", "#", line).split() for line in text.splitlines()]

    for turn in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]:
        command, shown = turn.split("\n", 1)
        printed = without_figures(shell("bash", "-c", command, status=(0, 1)))
        for line in without_figures(shown):
            assert line in [*printed, ["..."]], command


@pytest.mark.parametrize("page", list(pages_with("python")))
def test_python(page, shell):
    shell(sys.executable, "-c", "".join(blocks(page, "python")))


@pytest.mark.parametrize("exports", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_guide(exports, shell, tmp_path):
    """The quick form starts from a small model, which needs no PyTorch."""
    folder, random = tmp_path / "checkout", np.random.default_rng(0)
    for name, count in [("photos", 32), ("test_photos", 2)]:
        (folder / name).mkdir()
        for number in range(count):
            whole = photo(PHOTOS[number % len(PHOTOS)]) if exports else noise(random)
            whole.rotate(random.uniform(-20, 20)).save(folder / name / f"{number}.jpg")
    if exports:
        shell(torch_python(), "-c", "".join(blocks(GUIDE, "python")))
    else:
        onnx.save(cnn(0).model, folder / "classifier.onnx")
    shell("bash", "-euc", "".join(blocks(GUIDE, "sh")))
    (folder / "main.c").write_text("".join(blocks(GUIDE, "c")))
    libraries = ROOT / "build/release/lib"
    shell("cc", "main.c", "-Iinclude", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-ltensortap")
    assert shell("./a.out").endswith("1000 scores\n" if exports else "10 scores\n")


def noise(random):
    return Image.fromarray(random.integers(0, 256, (12, 16, 3), "u1"))


def test_no_command_hides_in_a_block_without_a_language():
    for page in PAGES:
        fences = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
        for language, text in fences:
            assert language or not re.search(r"^(tensortap|make) ", text, re.MULTILINE), page.name


def test_the_table_of_ops_is_what_the_registry_prints():
    assert (ROOT / "docs/ops.md").read_text().endswith("\n\n" + release("doctor", "--ops").stdout)


def test_every_flag_is_on_the_page_of_flags():
    commands = re.findall(r"^  tensortap (\w+) ", release("--help").stdout, re.MULTILINE)
    helps = "".join(release(command, "--help").stdout for command in commands)
    flag = re.compile(r"--[a-z][\w-]+")
    listed = set(flag.findall((ROOT / "docs/flags.md").read_text()))
    assert listed == {*flag.findall(helps), "--version"}


def test_links_lead_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"
