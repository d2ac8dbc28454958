"""The builds for other systems. Emulators show that they are right, and nothing about speed."""

import json
import os
import re
import shutil
import sys
import zipfile

import pytest

from tests.cases.kit import normal, peer_case
from tests.devices.links import Pipes, script
from tests.e2e.program import CNN, RAW_NPU, ROOT, SPECTROMETER, execute, files_in, release
from zoo.cache import cache
from zoo.catalogue import case

BUILD = ROOT / "build"


@pytest.mark.slow
def test_the_static_build_runs_on_any_arm_linux(tmp_path):
    program = BUILD / "static/bin/tensortap"
    assert "There is no dynamic section" in execute("readelf", "-d", program).stdout
    execute("qemu-aarch64", program, "test", SPECTROMETER, "--max-error", 1e-4, "--threads", 2)
    link = Pipes(tmp_path)
    env = link.launch_with({}, "qemu-aarch64") | {"TENSORTAP_DEVICE_WORKER": f"{program}-worker"}
    report = release.json("debug", CNN, "--device", link.device, env=env)
    assert (report["verdict"], report["target"]["isa"]) == ("healthy", "i8mm")


def test_the_branches_for_android_compile():
    """No NDK is at hand, so musl's headers stand for bionic's."""
    (zig,) = cache().glob("venv/lib/*/site-packages/ziglang/lib/libc/include")
    folders = ["aarch64-linux-musl", "generic-musl", "aarch64-linux-any", "any-linux-any"]
    sources = [*ROOT.glob("src/os/*_posix.c"), *ROOT.glob("src/remote/*.c")]
    sources += [path for path in ROOT.glob("src/**/*.c") if "__ANDROID__" in path.read_text()]
    flags = [
        "--target=aarch64-linux-android28",
        "-nostdlibinc",
        "-fsyntax-only",
        "-std=c11",
        "-Wall",
        "-Werror",
        "-D_GNU_SOURCE",
    ]
    flags += [f"-I{ROOT}/src", f"-I{ROOT}/include", *(f"-isystem{zig / each}" for each in folders)]
    execute("clang", *flags, *sources)


def test_the_android_build_asks_for_large_pages(tmp_path):
    """The NDK here is a toolchain file that only records what it is asked for."""
    toolchain = tmp_path / "ndk/build/cmake/android.toolchain.cmake"
    toolchain.parent.mkdir(parents=True)
    toolchain.write_text('set(ANDROID 1)\nmessage("for ${ANDROID_ABI} ${ANDROID_PLATFORM}")\n')
    words = ("cmake", "--preset", "android", "-B", tmp_path / "build")
    bare = {name: text for name, text in os.environ.items() if not name.startswith("ANDROID")}
    assert "Set ANDROID_NDK" in execute(*words, cwd=ROOT, env=bare, status=1).stderr
    done = execute(
        *words, "--fresh", cwd=ROOT, env=bare | {"ANDROID_NDK_HOME": str(tmp_path / "ndk")}
    )
    assert "for arm64-v8a android-28" in done.stderr
    links = re.findall(
        r"^build (bin/\S+|lib/\S+[.]so[.]0):(.*?)\n\n",
        (tmp_path / "build/build.ninja").read_text(),
        re.DOTALL | re.MULTILINE,
    )
    assert len(links) == 4
    assert all("max-page-size=16384" in rule for _, rule in links)


@pytest.fixture(scope="module")
def wine(tmp_path_factory):
    """Runs the Windows program, which finds Qualcomm's libraries for Windows."""
    env = os.environ | {
        "WINEPREFIX": str(tmp_path_factory.mktemp("wine")),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree=;mshtml=;winedbg.exe=d",
        "LC_ALL": "C.UTF-8",
        "TENSORTAP_QNN_PATH": windows_path(cache() / "qnn-windows/onnxruntime_qnn/libs/amd64"),
    }
    # A server that a command started would keep that command's output open.
    os.system(f"WINEPREFIX={env['WINEPREFIX']} wineserver -p >/dev/null 2>&1")
    os.spawnvpe(os.P_WAIT, "sh", ["sh", "-c", "wine wineboot -i >/dev/null 2>&1"], env)
    program = BUILD / "windows/bin/tensortap.exe"
    yield lambda *words, status=0: execute("wine", program, *words, env=env, status=status).stdout
    execute("wineserver", "-k", env=env)
    execute("wineserver", "-w", env=env)
    shutil.rmtree(env["WINEPREFIX"])


def windows_path(path):
    return "Z:" + str(path).replace("/", "\\")


@pytest.mark.slow
@pytest.mark.parametrize(("target", "bound"), [((), 1e-4), (("--no-fallback",), 1e-2)])
def test_windows_passes_resnet(target, bound, wine):
    wine("test", windows_path(case("resnet18")), *target, "--max-error", bound)


@pytest.mark.slow
def test_windows_debugs_the_tutorials_model(wine, tmp_path):
    folder = tmp_path / "résumé 模型" / "report"
    words = ("debug", windows_path(SPECTROMETER), *RAW_NPU, "-o", windows_path(folder), "--json")
    for _ in range(2):  # the second report replaces the first
        report = json.loads(wine(*words, status=1))
    assert [culprit["node"] for culprit in report["culprits"]] == ["normalise"]
    assert report["fix"]["verified"] and not report["ran_in_process"]
    assert "normalise" in (folder / "report.html").read_text()
    assert not list(folder.glob(".*"))
    wine(
        "test",
        windows_path(SPECTROMETER),
        *RAW_NPU,
        "--overrides",
        windows_path(folder / "fix.json"),
        "--max-error",
        1e-2,
    )


@pytest.mark.slow
def test_windows_names_a_node_that_crashes(wine, write):
    window = "group = 4, strides = [1, 2], pads = [0, 3, 0, 0], output_padding = [0, 1]"
    nodes = f"a = Abs(x) b = ConvTranspose <{window}> (a, w) y = Neg(b)"
    crashing = write(peer_case(nodes, {"x": normal(2, 12, 8, 7)}, w=normal(12, 9, 4, 4)))
    report = json.loads(wine("debug", windows_path(crashing), *RAW_NPU, "--json", status=1))
    assert [culprit["node"] for culprit in report["culprits"]] == ["ConvTranspose_b"]


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["*", "*[dk]", "[!m]*e?", "[a-c]*o*", "\\mix*"])
def test_windows_dumps_what_linux_does(pattern, wine, tmp_path):
    words = ("--dump-intermediate-outputs", "--dump-filter", pattern, "--threads", 2, "--dump-dir")
    exact = ("--backend", "reference")
    wine("run", windows_path(CNN), *exact, *words, windows_path(tmp_path / "windows"))
    release("run", CNN, *exact, *words, tmp_path / "linux")
    windows, linux = files_in(tmp_path / "windows"), files_in(tmp_path / "linux")
    assert len(linux) > 2 and windows.keys() == linux.keys()
    assert windows["manifest_000000.tsv"] == linux["manifest_000000.tsv"]
    if pattern == "*":
        release("compare", CNN, tmp_path / "windows")


@pytest.mark.slow
@pytest.mark.parametrize(("preset", "machine"), [("windows", 0x8664), ("windows-arm64", 0xAA64)])
def test_windows_has_the_programs_and_libraries(preset, machine):
    for name in (
        "tensortap.exe",
        "tensortap-worker.exe",
        "libtensortap.dll",
        "libtensortap-tools.dll",
    ):
        image = (BUILD / preset / "bin" / name).read_bytes()
        header = int.from_bytes(image[60:64], "little")
        assert int.from_bytes(image[header + 4 : header + 6], "little") == machine
    listing = execute("objdump", "-p", BUILD / "windows/bin/libtensortap.dll").stdout
    exported = re.findall(r"^\t\[ *\d+\] (tap_\w+)$", listing, re.MULTILINE)
    assert sorted(exported) == sorted(
        execute("nm", "-Dj", "--defined-only", BUILD / "release/lib/libtensortap.so").stdout.split()
    )


@pytest.mark.slow
def test_an_installed_wheel_reaches_an_arm_board(tmp_path):
    (wheel,) = BUILD.glob("wheels/*manylinux_2_2[78]_x86_64*.whl")
    execute(sys.executable, "-m", "venv", tmp_path / "venv")
    execute(tmp_path / "venv/bin/pip", "install", wheel)
    link = Pipes(tmp_path)
    script(link.bin / "uname", "[[ $1 == -m ]] && echo aarch64 || echo Linux")
    sysroot = cache() / "manylinux/aarch64-conda-linux-gnu/sysroot"  # glibc 2.28
    env = link.launch_with(
        {"QEMU_SET_ENV": "LD_LIBRARY_PATH=/lib64"}, "qemu-aarch64", "-L", sysroot
    )
    words = (tmp_path / "venv/bin/tensortap", "debug", SPECTROMETER, "--json")
    report = json.loads(execute(*words, "--device", link.device, env=env).stdout)
    assert (report["verdict"], report["target"]["isa"]) == ("healthy", "i8mm")


@pytest.mark.slow
def test_the_arm_wheels_program_runs_on_an_old_glibc(tmp_path):
    (wheel,) = BUILD.glob("wheels/*manylinux_2_2[78]_aarch64*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path)
    program = tmp_path / "tensortap/bin/tensortap"
    program.chmod(0o755)
    sysroot = cache() / "manylinux/aarch64-conda-linux-gnu/sysroot"
    qemu = ("qemu-aarch64", "-L", sysroot, "-E", "LD_LIBRARY_PATH=/lib64")
    execute(*qemu, program, "test", SPECTROMETER, "--max-error", 1e-4)
