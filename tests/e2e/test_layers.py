"""Seeded sweeps of the network layers against ONNX Runtime, and the inputs that they refuse."""

import random

import numpy as np
import pytest
from onnx import numpy_helper

from tests.cases.kit import MICROSOFT, Case, f32, i32, i64, maybe, normal, peer_case
from tests.e2e.program import tensortap


def whole(chance, low, high, *shape):
    return i64([chance.randint(low, high) for _ in range(np.prod(shape))]).reshape(shape)


def one_node(op, attributes, inputs, outputs="y", opset=21):
    """Attributes and inputs that are None are left out."""
    settings = ", ".join(f"{k} = {v!r}" for k, v in attributes.items() if v is not None)
    settings = f"<{settings}>".replace("'", '"') if settings else ""
    names = ", ".join('""' if value is None else name for name, value in inputs.items())
    given = {name: value for name, value in inputs.items() if value is not None}
    kept = outputs.replace('"", ', "")
    return peer_case(f"{outputs} = {op} {settings} ({names})", given, kept, opset, MICROSOFT)


def conv_transpose(chance):
    rank, groups, channels, filters = (chance.randint(1, 3) for _ in range(4))
    kernel, strides = ([chance.randint(low, low + 1) for _ in range(rank)] for low in (2, 1))
    size = [chance.randint(3, 5) for _ in kernel]
    padding = chance.choice(
        [
            {
                "pads": [chance.randint(0, 1) for _ in range(2 * rank)],
                "output_padding": [chance.randrange(stride) for stride in strides],
                "dilations": [chance.randint(1, 2) for _ in kernel],
            },
            {"auto_pad": chance.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])},
            {"output_shape": [n * stride for n, stride in zip(size, strides, strict=True)]},
        ]
    )
    inputs = {
        "x": normal(2, groups * channels, *size),
        "w": normal(groups * channels, filters, *kernel),
        "b": maybe(chance, normal(groups * filters)),
    }
    return one_node("ConvTranspose", {"group": groups, "strides": strides, **padding}, inputs)


def normalise(chance):
    x = normal(2, 6, chance.randint(2, 4), 5) + 1
    by_channel = {"x": x, "scale": normal(6), "bias": normal(6, seed=1)}
    by_row = {"x": x, "scale": normal(5)}
    window = {"kernel_shape": [2, 3], "pads": [1, 0, 0, 1], "strides": [1, 2]}
    choices = [
        ("InstanceNormalization", {"epsilon": 0.1}, by_channel),
        ("GroupNormalization", {"num_groups": chance.choice([1, 2, 3, 6])}, by_channel),
        ("SimplifiedLayerNormalization", {"axis": -1}, by_row),
        ("LpNormalization", {"axis": chance.randint(-4, 3), "p": chance.randint(1, 2)}, {"x": x}),
        ("MeanVarianceNormalization", {"axes": [1, chance.choice([0, 2, 3])]}, {"x": x}),
        ("LRN", {"size": chance.choice([1, 3, 5]), "alpha": 0.5}, {"x": x}),
        ("LpPool", {**window, "p": chance.randint(1, 3)}, {"x": x}),
        ("GlobalLpPool", {"p": chance.randint(1, 3)}, {"x": x}),
    ]
    return one_node(*chance.choice(choices))


def skip_norm(chance):
    inputs = {
        "x": normal(2, 3, 8),
        "skip": normal(*chance.choice([(2, 3, 8), (1, 3, 8), (3, 8)]), seed=1),
        "gamma": normal(8),
        "beta": maybe(chance, normal(8, seed=1)),
        "bias": maybe(chance, normal(8, seed=2)),
    }
    op = chance.choice(["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"])
    if "Simplified" in op:
        del inputs["beta"]
    outputs = chance.choice(["y", 'y, "", "", total'])
    return one_node(f"com.microsoft.{op}", {"epsilon": 0.01}, inputs, outputs)


def embed_norm(chance):
    segments = maybe(chance, i32(whole(chance, 0, 1, 2, 4)))
    inputs = {
        "ids": i32(whole(chance, 0, 9, 2, 4)),
        "segment_ids": segments,
        "words": normal(10, 8),
        "positions": normal(6, 8),
        "segments": None if segments is None else normal(2, 8),
        "gamma": normal(8),
        "beta": normal(8, seed=1),
        "mask": maybe(chance, i32([[1, 1, 1, 0], [1, 0, 0, 0]])),
        "position_ids": maybe(chance, i32(whole(chance, 0, 5, chance.randint(1, 2), 4))),
    }
    return one_node("com.microsoft.EmbedLayerNormalization", {}, inputs, "y, counts, total")


def fused_matmul(chance):
    attributes, inputs = {"alpha": 0.5}, {}
    for name, matrix in (("A", [4, 5]), ("B", [5, 6])):
        flips, moves = chance.randint(0, 1), chance.randint(0, 1)
        rows, columns = matrix[::-1] if flips else matrix
        attributes |= {f"trans{name}": flips, f"transBatch{name}": moves}
        inputs[name] = normal(rows, 2, 3, columns) if moves else normal(2, 3, rows, columns)
    return one_node("com.microsoft.FusedMatMul", attributes, inputs)


def rotary(chance):
    turned = chance.choice([None, 4])
    inputs = {
        "x": normal(*chance.choice([(2, 3, 16), (2, 2, 3, 8)])),
        "ids": chance.choice([whole(chance, 0, 9, 2, 3), whole(chance, 0, 6, 1)]),
        "cos": normal(10, (turned or 8) // 2),
        "sin": normal(10, (turned or 8) // 2, seed=1),
    }
    attributes = {
        "interleaved": chance.randint(0, 1),
        "rotary_embedding_dim": turned,
        "num_heads": 2 if turned else None,
    }
    return one_node("com.microsoft.RotaryEmbedding", attributes, inputs)


def group_query(chance):
    """A first prompt, a later one, or one new token for sequences of different lengths."""
    batch, tokens, past = chance.choice([(2, 4, 0), (1, 3, 5), (2, 1, 5)])
    total, room = past + tokens, past + chance.choice([0, tokens + 2])
    last = [total - 1, total - chance.choice([1, 3])][:batch]
    shared, rotates, pairs = chance.choice([1, 2, 4]), chance.randint(0, 1), chance.choice([8, 16])
    is_packed = chance.randint(0, 1)
    inputs = {
        "q": normal(batch, tokens, 32 * (4 + 2 * shared * is_packed)),
        "k": None if is_packed else normal(batch, tokens, 32 * shared, seed=1),
        "v": None if is_packed else normal(batch, tokens, 32 * shared, seed=2),
        "past_k": normal(batch, shared, room, 32),
        "past_v": normal(batch, shared, room, 32, seed=1),
        "last": i32(last),
        "total": i32(total),
        "cos": normal(16, pairs) if rotates else None,
        "sin": normal(16, pairs, seed=1) if rotates else None,
        "ids": maybe(chance, whole(chance, 0, 9, batch, 1) + np.arange(tokens)),
        "bias": maybe(chance, normal(chance.choice([1, batch]), 4, tokens, total)),
        "sinks": maybe(chance, normal(4)),
    }
    attributes = {
        "num_heads": 4,
        "kv_num_heads": shared,
        "do_rotary": rotates,
        "rotary_interleaved": chance.randint(0, 1),
        "local_window_size": maybe(chance, chance.randint(1, 3)),
        "softcap": maybe(chance, 1.5),
        "scale": maybe(chance, 0.1),
        "smooth_softmax": maybe(chance, 1),
    }
    return one_node("com.microsoft.GroupQueryAttention", attributes, inputs, "y, keys, values")


def padding_mask(chance, tokens, total):
    """Each form of mask for a batch of 2. All of them leave the first key in view."""
    flags = whole(chance, 0, 1, 2, tokens, total)
    flags[..., 0] = 1
    return maybe(chance, i32(chance.choice([whole(chance, 1, total, 2), flags[:, 0], flags])))


def multi_head(chance):
    form = chance.choice(["self", "cross", "cached"])
    tokens, past = chance.choice([1, 3]), chance.choice([0, 2]) if form == "self" else 0
    keys = tokens if form == "self" else 5
    shape = (2, 2, keys, 4) if form == "cached" else (2, keys, 8)
    inputs = {
        "q": normal(2, tokens, 8),
        "k": normal(*shape, seed=1),
        "v": normal(*shape, seed=2),
        "bias": maybe(chance, normal(24)),
        "mask": padding_mask(chance, tokens, past + keys),
        "added": maybe(chance, normal(chance.randint(1, 2), 2, tokens, past + keys)),
        "past_k": normal(2, 2, past, 4) if past else None,
        "past_v": normal(2, 2, past, 4, seed=1) if past else None,
    }
    attributes = {
        "num_heads": 2,
        "scale": maybe(chance, 0.3),
        "unidirectional": chance.randint(0, form == "self" or tokens == 1),
    }
    outputs = "y, keys, values" if past else "y"
    return one_node("com.microsoft.MultiHeadAttention", attributes, inputs, outputs)


def projected_attention(chance):
    past = chance.choice([0, 2])
    sizes = None if past else maybe(chance, [6, 6, 12])
    inputs = {
        "x": normal(2, 3, 5),
        "w": normal(5, 24) / 2,
        "bias": normal(24),
        "mask": chance.choice([padding_mask(chance, 3, past + 3), i32([3, 2, 0, 0])]),
        "past": normal(2, 2, 2, past, 4) if past else None,
        "added": None if past else maybe(chance, normal(2, 2, 3, 3)),
    }
    attributes = {"num_heads": 2, "qkv_hidden_sizes": sizes, "unidirectional": chance.randint(0, 1)}
    return one_node("com.microsoft.Attention", attributes, inputs, "y, present" if past else "y")


def recurrent(chance):
    op, gates, each = chance.choice([("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3)])
    direction = chance.choice(["forward", "reverse", "bidirectional"])
    ways = 2 if direction == "bidirectional" else 1
    names = chance.choices(["Tanh", "Sigmoid", "Softsign", "Relu"], k=ways * each)
    attributes = {"hidden_size": 3, "direction": direction, "clip": maybe(chance, 0.7)}
    attributes |= chance.choice(
        [
            {},
            {"activations": names},
            {
                "activations": chance.choices(["HardSigmoid", "ScaledTanh"], k=len(names)),
                "activation_alpha": [chance.uniform(0.2, 0.9) for _ in names],
                "activation_beta": [chance.uniform(0.2, 0.9) for _ in names],
            },
        ]
    )
    inputs = {
        "x": normal(4, 2, 5),
        "w": normal(ways, gates * 3, 5) / 2,
        "r": normal(ways, gates * 3, 3) / 2,
        "b": maybe(chance, normal(ways, gates * 6)),
        "lengths": maybe(chance, i32([chance.randint(1, 4), chance.randint(0, 4)])),
        "h": maybe(chance, normal(ways, 2, 3)),
    }
    if op == "GRU":
        attributes["linear_before_reset"] = chance.randint(0, 1)
    if op == "LSTM":
        attributes["input_forget"] = chance.randint(0, 1)
        inputs["c"] = maybe(chance, normal(ways, 2, 3, seed=1))
        inputs["peepholes"] = maybe(chance, normal(ways, 9))
    return one_node(op, attributes, inputs, "y, y_h, y_c" if op == "LSTM" else "y, y_h")


@pytest.mark.parametrize(
    "make",
    [
        conv_transpose,
        normalise,
        skip_norm,
        embed_norm,
        fused_matmul,
        rotary,
        group_query,
        multi_head,
        projected_attention,
        recurrent,
    ],
)
def test_sweep(make, write):
    chance = random.Random(make.__name__)
    tensortap("test", *(write(make(chance)) for _ in range(40)), "--max-error", 2e-5)


@pytest.mark.parametrize(
    ("name", "alpha", "beta"),
    [
        ("LeakyRelu", [0.3], None),
        ("ThresholdedRelu", [0.4], None),
        ("Elu", [0.6], None),
        ("Affine", [0.5], [0.2]),
        ("Softplus", None, None),
    ],
)
def test_rarer_gates_of_recurrent_ops(name, alpha, beta, write):
    attributes = {
        "hidden_size": 3,
        "activations": [name],
        "activation_alpha": alpha,
        "activation_beta": beta,
    }
    inputs = {"x": normal(4, 2, 5), "w": normal(1, 3, 5) / 2, "r": normal(1, 3, 3) / 2}
    tensortap("test", write(one_node("RNN", attributes, inputs)), "--max-error", 2e-5)


def declared(nodes, inputs, outputs="y", opset=29):
    ports = ", ".join(
        f"{'float' if x.dtype == np.float32 else x.dtype}{list(x.shape) or ''} {name}"
        for name, x in inputs.items()
    )
    return Case(f"({ports}) => ({outputs}) {{{nodes}}}", opset, domains=MICROSOFT)


def test_einsum_agrees_with_numpy(write):
    chance = random.Random(0)
    folders = []
    for _ in range(80):
        sizes = {letter: chance.choice([0, 1, 2, 2, 3, 3, 4, 4]) for letter in "abcXY"}
        terms = [
            "".join(chance.choices("abcXY", k=chance.randint(0, 3)))
            for _ in range(chance.randint(1, 4))
        ]
        batch = chance.choice([[], [[], [3], [2, 1], [2, 3]]])
        dots = "..." if batch else ""
        inputs = {
            f"x{i}": normal(*chance.choice(batch or [[]]), *map(sizes.get, term), seed=i)
            for i, term in enumerate(terms)
        }
        used = sorted(set("".join(terms)))
        result = "".join(chance.sample(used, chance.randint(0, len(used))))
        equation = ", ".join(dots + term for term in terms) + chance.choice(
            ["", f" -> {result}{dots}"]
        )
        expected = np.einsum(equation, *(x.astype(np.float64) for x in inputs.values()))
        case = declared(f'y = Einsum <equation = "{equation}"> ({", ".join(inputs)})', inputs)
        folders.append(write(case.call(inputs, f32(expected))))
    tensortap("test", *folders, "--max-error", 1e-6)


def test_gemm_of_other_ranks(write):
    folders = []
    for shape in [(4,), (4, 4), (3, 4, 4), (2, 3, 4, 4)]:
        for flips in (0, 1):
            a, b = normal(*shape), normal(4, 3)
            product = (a.swapaxes(-1, -2) if flips and a.ndim > 1 else a) @ b
            for c in (normal(3), normal(*product.shape), normal(*product.shape[:-1], 1)):
                inputs = {"a": a, "b": b, "c": c}
                case = declared(f"y = Gemm <transA = {flips}> (a, b, c)", inputs)
                folders.append(write(case.call(inputs, product + c)))
    for backend in ("reference", "cpu"):
        tensortap("test", *folders, "--max-error", 1e-5, "--backend", backend)


def test_batch_first_lstm_is_the_usual_one_transposed(write):
    inputs = {
        "x": normal(4, 3, 5),
        "w": normal(2, 8, 5),
        "r": normal(2, 8, 2),
        "b": normal(2, 16),
        "lengths": i32([4, 1, 3]),
        "h": normal(2, 3, 2),
    }
    usual = one_node("LSTM", {"direction": "bidirectional", "hidden_size": 2}, inputs, "y, y_h")
    y, y_h = map(numpy_helper.to_array, usual.calls[0][1])
    inputs |= {name: inputs[name].swapaxes(0, 1) for name in ("x", "h")}
    node = f'y, y_h = LSTM <direction = "bidirectional", layout = 1> ({", ".join(inputs)})'
    case = declared(node, inputs, "y, y_h").call(inputs, np.moveaxis(y, 2, 0), y_h.swapaxes(0, 1))
    tensortap("test", write(case), "--max-error", 1e-5)


def test_group_norm_of_opset_18_scales_each_group(write):
    inputs = {"x": normal(2, 6, 5), "scale": normal(3), "bias": normal(3, seed=1)}
    groups = inputs["x"].reshape(2, 3, 10)
    unit = (groups - groups.mean(-1, keepdims=True)) / np.sqrt(groups.var(-1, keepdims=True) + 1e-5)
    y = unit * inputs["scale"][:, None] + inputs["bias"][:, None]
    case = declared("y = GroupNormalization <num_groups = 3> (x, scale, bias)", inputs, opset=18)
    tensortap("test", write(case.call(inputs, y.reshape(2, 6, 5))), "--max-error", 1e-5)


@pytest.mark.parametrize(
    ("node", "words"),
    [
        ("ConvTranspose (x, w)", ["'x'", "does not match"]),
        ("GroupNormalization <num_groups = 2> (x, x, x)", ["'x'", "2 groups"]),
        ("Attention (x, x, x)", ["'x'", "0 heads"]),
        ("Attention <q_num_heads = 1, kv_num_heads = 2> (x, x, x)", ["'x'", "does not fit"]),
        ("RotaryEmbedding <num_heads = 1> (x, table, table, nine)", ["'table'", "9 is not"]),
        (
            "com.microsoft.GroupQueryAttention <num_heads = 1, kv_num_heads = 1>"
            ' (x, x, x, "", "", nine, nine)',
            ["'nine'", "from 0 to 2"],
        ),
        (
            "com.microsoft.MultiHeadAttention <num_heads = 1, unidirectional = 1> (w, long, long)",
            ["'long'", "past keys"],
        ),
        ("LSTM (x, w, w)", ["'w'", "must have shape"]),
        ('RNN <activations = ["Cosh"]> (x, w, w)', ["'Cosh'"]),
        ('Einsum <equation = "ab"> (x)', ["'x'", "2 axes"]),
        ('Einsum <equation = "abc,abc"> (x, w)', ["'w'", "elsewhere"]),
        ('Einsum <equation = "abc->d"> (x)', ["abc->d", "in an operand"]),
        ("SoftmaxCrossEntropyLoss (table, nine)", ["'nine'", "from 0 to 1"]),
    ],
)
def test_refusals(node, words, write):
    constants = {
        "w": normal(1, 2, 2),
        "long": normal(1, 3, 2),
        "table": normal(1, 2),
        "nine": i64([9]),
    }
    case = Case(f"(float[1, 3, 4] x) => (y) {{ y = {node} }}", 24, domains=MICROSOFT, **constants)
    tensortap.refuses("run", write(case) / "model.onnx", saying=words)
