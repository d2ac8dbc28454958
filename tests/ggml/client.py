"""Uses a device through ggml's own interface, in ways that llama.cpp's programs do not.

It loads ggml for the whole process, so it runs as a program, given a device and a function here.
"""

import ctypes
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_bool, c_int, c_int64, c_size_t, c_void_p

import gguf
import numpy as np

from zoo.llama_cpp import PROGRAMS

Type = gguf.GGMLQuantizationType
F32, I32 = Type.F32, Type.I32
SUCCESS, FAILED, FOR_WEIGHTS = 0, -1, 1
ROWS, COLUMNS = 300, 256
RANDOM = np.random.default_rng(0)

LIBRARY = ctypes.CDLL(PROGRAMS.parent / "lib/libggml.so", ctypes.RTLD_GLOBAL)


class Parameters(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("buffer", c_void_p), ("no_alloc", c_bool))


def ggml(name, *arguments, gives=c_void_p):
    """Whole numbers go as 64 bits, which also serves for pointers."""
    function = getattr(LIBRARY, f"ggml_{name}")
    function.restype = gives
    return function(*(c_int64(a) if isinstance(a, int) else a for a in arguments))


def write(tensor, array, offset=0):
    ggml("backend_tensor_set", tensor, array.tobytes(), offset, array.nbytes)


def read(tensor, dtype):
    array = np.empty(ggml("nbytes", tensor, gives=c_size_t), np.uint8)
    ggml("backend_tensor_get", tensor, array.ctypes.data, 0, array.nbytes)
    return array.view(dtype)


def new_context():
    return ggml("init", Parameters(1 << 20, None, True))


def graph_of(context, result, backend):
    graph = ggml("new_graph", context)
    ggml("build_forward_expand", graph, result)
    ggml("backend_alloc_ctx_tensors", context, backend)
    return graph


def compute(backend, graph):
    return ggml("backend_graph_compute", backend, graph, gives=c_int)


def new_weights(backend, kind):
    """The tensor, and its random bytes by row."""
    model = new_context()
    weights = ggml("new_tensor_2d", model, kind, COLUMNS, ROWS)
    ggml("backend_buffer_set_usage", ggml("backend_alloc_ctx_tensors", model, backend), FOR_WEIGHTS)
    stored = gguf.quantize(RANDOM.standard_normal((ROWS, COLUMNS), np.float32), kind)
    write(weights, stored)
    return weights, stored


def check_product(backend, weights, reals, tokens):
    context = new_context()
    x = ggml("new_tensor_2d", context, F32, COLUMNS, tokens)
    ggml("set_name", x, b"x")
    y = ggml("set_name", ggml("mul_mat", context, weights, x), b"y")
    graph = graph_of(context, y, backend)
    values = RANDOM.standard_normal((tokens, COLUMNS), np.float32)
    write(x, values)
    assert compute(backend, graph) == SUCCESS
    expected = (values @ reals.T).ravel()
    assert np.abs(read(y, np.float32) - expected).max() < 0.02 * np.abs(expected).max()


def rewrite_weights(backend):
    for kind in [F32, Type.F16, Type.Q8_0, Type.Q4_0]:
        weights, stored = new_weights(backend, kind)
        for row in [7, ROWS - 1, 0]:
            check_product(backend, weights, gguf.dequantize(stored, kind), 3)
            assert read(weights, np.uint8).tobytes() == stored.tobytes()
            stored[row] = stored[100]
            write(weights, stored[row], row * stored[row].nbytes)


def vary_the_tokens(backend):
    weights, stored = new_weights(backend, Type.Q8_0)
    for tokens in [9, 17, 32, 9, 2, 17]:
        check_product(backend, weights, gguf.dequantize(stored, Type.Q8_0), tokens)


def print_bits_a_weight(backend):
    for kind in [Type.Q4_K, Type.Q5_K, Type.Q6_K, Type.IQ4_NL, Type.Q8_0, Type.F16]:
        model = new_context()
        ggml("new_tensor_2d", model, kind, COLUMNS, COLUMNS)
        buffer = ggml("backend_alloc_ctx_tensors", model, backend)
        print(8 * ggml("backend_buffer_get_size", buffer, gives=c_size_t) / COLUMNS**2)


def count_aloud_while_computing(backend):
    """llama.cpp prints each token from another thread, while it computes the next."""
    count = 0
    with ThreadPoolExecutor() as pool:
        work = pool.submit(vary_the_tokens, backend)
        while not work.done():
            print(count, flush=True)
            count += 1
            time.sleep(0.001)
    work.result()
    print(count)


def fail_and_run_again(backend):
    context = new_context()
    table = ggml("new_tensor_2d", context, F32, 8, 4)
    ggml("set_name", table, b"the_table")
    rows = ggml("new_tensor_2d", context, F32, 8, 1)
    index = ggml("new_tensor_1d", context, I32, 1)
    graph = graph_of(context, ggml("set_rows", context, table, rows, index), backend)
    write(table, np.zeros(32, np.float32))
    write(rows, np.ones(8, np.float32))
    for place, status in [(4, FAILED), (2, SUCCESS)]:
        write(index, np.int32([place]))
        assert compute(backend, graph) == status
    assert read(table, np.float32).reshape(4, 8).sum(axis=1).tolist() == [0, 0, 8, 0]


def main(device, function):
    ggml("backend_load", os.environ["GGML_BACKEND_PATH"].encode())
    backend = ggml("backend_init_by_name", device.encode(), None)
    assert backend
    globals()[function](backend)
    ggml("backend_free", backend)


if __name__ == "__main__":
    main(*sys.argv[1:])
