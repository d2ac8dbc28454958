"""What `cmake --install` and `pip install` give, used from outside the checkout."""

import json
import os
import re
import shlex
import subprocess
import sys

import pytest

import tensortap
from tests.e2e.program import CNN, ROOT, execute
from tests.package.checkout import copy_checkout

EXAMPLE = ROOT / "examples/run_model.c"


def run(*words, **options):
    return execute(*words, **options).stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after it was installed, to a path with a space."""
    folder = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", ROOT / "build/release", "--prefix", folder / "first")
    return (folder / "first").rename(folder / "my prefix")


def test_the_cmake_package(prefix, tmp_path):
    run("cmake", "-S", ROOT / "examples", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    for program in ("run_model", "run_model_static"):
        assert "scores 0.25" in run(tmp_path / program, CNN)


@pytest.mark.parametrize("name", ["tensortap", "tensortap-tools"])
@pytest.mark.parametrize("static", [[], ["--static"]])
def test_pkg_config(name, static, prefix, tmp_path):
    env = os.environ | {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"}
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", *static, name, env=env))
    run("cc", EXAMPLE, *flags, *static, "-o", tmp_path / "example")
    assert "scores 0.25" in run(tmp_path / "example", CNN, env={"LD_LIBRARY_PATH": prefix / "lib"})


@pytest.mark.parametrize(
    ("name", "headers"), [("tensortap", ["tensortap"]), ("tensortap-tools", ["tensortap", "tools"])]
)
def test_just_what_the_headers_declare_is_exported(name, headers, prefix):
    text = "".join((prefix / f"include/tensortap/{header}.h").read_text() for header in headers)
    declared = re.findall(r"^(?!typedef|//)\w.*?\b(tap_\w+)\(", text, re.MULTILINE)
    exported = run("nm", "-Dj", "--defined-only", prefix / f"lib/lib{name}.so").split()
    assert sorted(exported) == sorted(declared)


def test_the_static_library_keeps_to_its_prefix(prefix):
    symbols = run("nm", "-gj", "--defined-only", prefix / "lib/libtensortap-tools.a").split()
    assert symbols and [name for name in symbols if not name.startswith("tap_")] == []


def test_the_headers_serve_cpp(prefix):
    run(
        "c++",
        "-fsyntax-only",
        "-Werror",
        f"-I{prefix}/include",
        "-xc++",
        prefix / "include/tensortap/tools.h",
    )


def test_the_installed_program_finds_its_worker(prefix):
    report = json.loads(run(prefix / "bin/tensortap", "debug", CNN, "--json"))
    assert report["verdict"] == "healthy" and not report["ran_in_process"]


def test_the_wheel_has_the_librarys_version():
    assert f'\nversion = "{tensortap.__version__}"' in (ROOT / "pyproject.toml").read_text()


def test_a_build_that_lacks_libraries_names_them(tmp_path):
    nowhere = [f"-DCMAKE_FIND_ROOT_PATH={tmp_path}", "-DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY"]
    command = ["cmake", "-S", ROOT, "-B", tmp_path, *nowhere]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode and "apt install libjansson-dev" in done.stderr


@pytest.mark.slow
def test_a_wheel_from_a_git_url(tmp_path):
    source = copy_checkout(tmp_path / "source")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "."], [*identity, "commit", "-m", "Copy"]):
        run("git", *words, cwd=source)
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    tools = tmp_path / "venv/bin"
    run(tools / "pip", "wheel", "--no-deps", "-w", tmp_path, f"git+file://{source}")
    (wheel,) = tmp_path.glob("tensortap-*-py3-none-*.whl")
    assert "Qnn" not in run(sys.executable, "-m", "zipfile", "-l", wheel)
    run(tools / "pip", "install", f"{wheel}[qnn]")

    (package,) = tmp_path.glob("venv/lib/*/site-packages/tensortap")
    assert (package / "py.typed").exists()
    for native in [*package.glob("bin/*"), *package.glob("lib/libtensortap*")]:
        found = re.findall(r"(lib[a-z]+)\S* => (.*)", run("ldd", native, env={"PATH": os.defpath}))
        outside = {name for name, place in found if not place.startswith(str(package))}
        assert found and outside <= {"libc", "libm", "libdl", "libpthread"}

    assert json.loads(run(tools / "tensortap", "doctor", "--json", env={}))["qnn"]["found"]
    script = f"""import tensortap
case = {str(source / "examples/spectrometer")!r}
report = tensortap.debug(case, backend="qnn", no_workarounds=True)
print(report.culprits[0].node, report.fix.verified, report["ran_in_process"])"""
    assert "normalise True False" in run(tools / "python", "-c", script, env={})
