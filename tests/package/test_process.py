"""What other things that a process does must not do to a session."""

import os
import sys
import threading

import numpy as np
import onnx
import pytest

import tensortap
from tests.cases.kit import Case, i64, normal
from tests.e2e.program import CNN, ROOT, execute

IDS = {"ids": i64([0, 7, 499])}


def lookup(width, seed=0, rows=500):
    """Its table is read from the file in every run."""
    text = "(int64[3] ids) => (y) { y = Gather(table, ids) }"
    return Case(text, table=normal(rows, width, seed=seed)).model


def python(script):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "build/python")}
    start = f"import os, threading, time, numpy, tensortap\nmodel = {str(CNN)!r}\n"
    start += "ports = tensortap.Session(model).get_inputs()\n"
    start += "feed = {p.name: numpy.ones([s if isinstance(s, int) else 8 for s in p.shape], 'f4')"
    start += " for p in ports}\n"
    return execute(sys.executable, "-c", start + script, env=environment, timeout=120)


@pytest.mark.parametrize("rows", [500, 1], ids=["same size", "shorter"])
def test_saving_over_a_small_model_changes_nothing(rows, tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(lookup(64), path)
    session = tensortap.Session(path)
    onnx.save(lookup(64, seed=1, rows=rows), path)
    np.testing.assert_array_equal(session.run(None, IDS)[0], normal(500, 64)[IDS["ids"]])


@pytest.mark.parametrize("external", [False, True])
@pytest.mark.parametrize("rows", [500, 1], ids=["same size", "shorter"])
def test_saving_over_a_large_model_is_an_error_that_names_it(rows, external, tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(lookup(4096), path, save_as_external_data=external, location="weights.bin")
    session = tensortap.Session(path)
    session.run(None, IDS)
    if external:
        path = tmp_path / "weights.bin"
        normal(rows, 4096, seed=1).tofile(path)
    else:
        onnx.save(lookup(4096, seed=1, rows=rows), path)
    with pytest.raises(tensortap.FileError, match=f"{path}' has been written over"):
        session.run(None, IDS)


def test_replacing_or_deleting_a_large_model_changes_nothing(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(lookup(4096), path)
    session = tensortap.Session(path)
    onnx.save(lookup(4096, seed=1), tmp_path / "new.onnx")
    for change in (lambda: os.replace(tmp_path / "new.onnx", path), path.unlink):
        change()
        np.testing.assert_array_equal(session.run(None, IDS)[0], normal(500, 4096)[IDS["ids"]])


def test_a_file_that_is_still_open_for_writing_is_safe_to_load(tmp_path):
    with (tmp_path / "model.onnx").open("wb") as file:
        file.write(lookup(4096).SerializeToString())
        file.flush()
        session = tensortap.Session(file.name)
        file.truncate(0)
        np.testing.assert_array_equal(session.run(None, IDS)[0], normal(500, 4096)[IDS["ids"]])


def test_a_writer_waits_for_the_run_under_way(tmp_path):
    path = tmp_path / "model.onnx"
    slow = " ".join(f"a{i + 1} = MatMul(a{i}, a0)" for i in range(40))
    text = f"""(float[512,512] a0, int64[3] ids) => (y) {{ {slow} flat = Reshape(a40, all)
        zero = ArgMax <keepdims = 0> (flat) late = Add(ids, zero) y = Gather(table, late) }}"""
    onnx.save(Case(text, table=normal(500, 4096), all=i64([-1])).model, path)
    session = tensortap.Session(path)
    writer = threading.Timer(0.3, path.write_bytes, [b""])
    writer.start()
    with pytest.raises(tensortap.FileError):
        while True:
            (y,) = session.run(None, IDS | {"a0": np.eye(512, dtype=np.float32)})
            np.testing.assert_array_equal(y, normal(500, 4096)[IDS["ids"]])
    writer.join()


IN_A_CHILD = """
def in_a_child(work):
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0
        return
    try:
        print(work(), flush=True)
    except tensortap.Error as error:
        print(error, flush=True)
    globals().pop("session")
    raise SystemExit
"""


def test_a_session_on_the_cpu_works_in_a_forked_child():
    script = """
session = tensortap.Session(model, threads=2)
right = session.run(None, feed)[0]
time.sleep(0.05)
in_a_child(lambda: all((session.run(None, feed)[0] == right).all() for _ in range(20)))
"""
    assert python(IN_A_CHILD + script).stdout == "True\n"


def test_the_npu_works_in_a_child_only_if_the_parent_has_not_used_it():
    script = """
session = tensortap.Session(model, backend="qnn")
in_a_child(lambda: len(session.run(None, feed)))
session.run(None, feed)
in_a_child(lambda: session.run(None, feed))
in_a_child(lambda: tensortap.Session(model, backend="qnn"))
session.run(None, feed)
"""
    before, *after = python(IN_A_CHILD + script).stdout.splitlines()
    assert before == "1"
    assert ["forked after its parent had used the NPU" in line for line in after] == [True, True]


def test_a_fork_during_another_threads_run_never_hangs():
    script = """
session = tensortap.Session(model, threads=2)
def work():
    while True:
        session.run(None, feed)
threading.Thread(target=work, daemon=True).start()
for _ in range(20):
    time.sleep(0.01)
    in_a_child(lambda: len(session.run(None, feed)))
os._exit(0)
"""
    lines = python(IN_A_CHILD + script).stdout.splitlines()
    assert len(lines) == 20
    assert all(line == "1" or "forked while another thread" in line for line in lines)


def test_nothing_is_printed_and_nothing_of_the_programs_own_is_lost():
    script = """
def count():
    for number in range(300):
        print(number, flush=True)
        time.sleep(0.001)
counter = threading.Thread(target=count)
counter.start()
tensortap.Session(model, backend="qnn").run(None, feed)
counter.join()
"""
    assert python(script).stdout.split() == [str(number) for number in range(300)]


@pytest.mark.parametrize("backend", ["cpu", "qnn"])
def test_placements_are_true_before_the_first_run(backend):
    text = "(float[%s,4] x) => (y) { k = Neg(c) a = Mul(x, k) y = Det(a) }"
    fixed, open_ = (Case(text % size, c=normal(4)).model.SerializeToString() for size in "4n")
    session = tensortap.Session(fixed, backend=backend)
    before = session.placements()
    assert [node.backend for node in before] == ["folded", backend, "cpu"]
    session.run(None, {"x": normal(4, 4)})
    assert session.placements() == before
    unplanned = tensortap.Session(open_, backend=backend).placements()
    assert {node.backend for node in unplanned} == {"unplanned"}
