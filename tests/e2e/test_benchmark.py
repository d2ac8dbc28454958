"""The latency benchmark's judgement, with ONNX Runtime as the only peer."""

import json
import os
import subprocess
import sys

import pytest

from bench.contest import Contest, Record, contenders
from bench.tables import latency_table
from bench.timing import Timing
from tests.cases.kit import Case, f32
from tests.e2e.program import ROOT


@pytest.fixture
def benchmark(tmp_path):
    def run(model):
        flags = ["--peers", "onnxruntime", "--threads", "1", "--rounds", "2", "--seconds", "0"]
        command = [sys.executable, "-m", "bench.latency", "--models", model, *flags]
        return subprocess.run(
            [*command, "--json", tmp_path / "raw.json"],
            cwd=ROOT,
            env={**os.environ, "TENSORTAP_CACHE": str(tmp_path / "cache")},
            capture_output=True,
            text=True,
        )

    return run


def test_only_the_timed_data_set_is_checked_and_a_wrong_answer_stops_it(benchmark, write, tmp_path):
    case = Case("(float[1,N] x) => (float[1,1] y) { y = MatMul(x, w) }", w=f32([[1], [2]]))
    folder = write(case.call({"x": [[1, 1]]}, [3.03]).call({"x": [[1, 2]]}, [5]))

    wrong = benchmark(f"{folder}:0")
    assert (wrong.returncode, wrong.stdout) == (1, "")
    assert "wrong answer" in wrong.stderr

    assert "| ONNX Runtime |" in benchmark(f"{folder}:1").stdout
    (contest,) = json.loads((tmp_path / "raw.json").read_text())["contests"]
    assert contest["gflop"] == pytest.approx(4e-9)
    assert len(contest["ours"]["timings"]) == len(contest["peers"]["onnxruntime"]["timings"]) == 2


def test_a_peer_that_cannot_run_a_model_is_remembered(benchmark, write, tmp_path):
    case = Case("(uint64[2] x) => (uint64[2] y) { y = Relu(x) }")
    folder = write(case.call({"x": [1, 2]}, [1, 2]))
    assert "| fails |" in benchmark(folder).stdout
    (note,) = (tmp_path / "cache").rglob("cannot-run-*")
    note.write_text("as noted")
    assert "onnxruntime fails: as noted" in benchmark(folder).stderr


def record(ms, error=0.0):
    return Record([Timing(ms, 2 * ms, 3, 1, 1, 1, 2)], error)


def test_a_wrong_peer_never_counts_and_a_slow_one_is_not_timed_again():
    peers = {
        "onnxruntime": record(50),
        "openvino": record(20),
        "mnn": record(1, error=0.5),
        "ncnn": record(27),
    }
    contest = Contest("model", 1, 0.5, record(10), peers)
    assert contenders(contest) == ["onnxruntime", "openvino"]
    assert "| model | 10.0 | OpenVINO | 20.0 | 2.00 | 2.00 | 50% |" in latency_table([contest], 100)
