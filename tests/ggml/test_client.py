import os
import subprocess
import sys

import pytest

from tests.e2e.program import ROOT
from tests.ggml.host import DEVICES, graphs_prepared, sanitized


def client(device, function):
    done = subprocess.run(
        [sys.executable, "-m", "tests.ggml.client", device, function],
        cwd=ROOT,
        env={**os.environ, **sanitized(), "TENSORTAP_VERBOSE": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-4000:]
    return done


@pytest.mark.parametrize("device", DEVICES)
def test_weights_can_be_read_back_and_rewritten(device):
    assert graphs_prepared(client(device, "rewrite_weights")) == 4 * 3


@pytest.mark.parametrize(("device", "graphs"), [("TAP-CPU", 4), ("TAP-HTP", 2)])
def test_graphs_are_cached_and_the_npus_serve_several_lengths(device, graphs):
    assert graphs_prepared(client(device, "vary_the_tokens")) == graphs


def test_the_hosts_output_is_whole_and_has_nothing_of_qualcomms():
    lines = client("TAP-HTP", "count_aloud_while_computing").stdout.splitlines()
    assert len(lines) > 1
    assert lines == [str(count) for count in range(len(lines))]


@pytest.mark.parametrize("device", DEVICES)
def test_a_failed_graph_is_a_status_and_a_line(device):
    lines = client(device, "fail_and_run_again").stderr.splitlines()
    (line,) = [line for line in lines if line.startswith(f"tensortap: {device}: ")]
    assert "'the_table" in line and "4" in line


def test_the_npus_buffers_count_weights_as_it_holds_them():
    """llama.cpp compares the sizes of buffers with a device's memory, to see what fits."""
    on_cpu, on_npu = (client(device, "print_bits_a_weight").stdout.split() for device in DEVICES)
    assert on_cpu == ["4.5", "5.5", "6.5625", "4.5", "8.5", "16.0"]
    assert on_npu[-6:] == ["5.0", "9.0", "9.0", "9.0", "9.0", "16.0"]
