"""Attention and rotary embeddings on each backend, and the fusion of spelled-out attention."""

import itertools
import random

import numpy as np
import pytest

import tensortap as tap
from tests.cases.kit import MICROSOFT, Case, f32, i32, i64, maybe, normal, peer_case
from tests.e2e.bundle import ISAS
from tests.e2e.program import ONLY_NPU, release, tensortap

LOWEST = np.finfo(np.float32).min


def flags(*shape, seed=0):
    return normal(*shape, seed=seed) > -0.5


def one_node(op, attributes, inputs, outputs="y"):
    """A model, its inputs and its outputs' names. Whatever is None is left out."""
    settings = ", ".join(f"{k} = {v!r}" for k, v in attributes.items() if v is not None)
    names = ", ".join('""' if value is None else name for name, value in inputs.items())
    given = {name: value for name, value in inputs.items() if value is not None}
    ports = ", ".join(
        f"{value.dtype.name.replace('float32', 'float')}{list(value.shape) or ''} {name}"
        for name, value in given.items()
    )
    node = f"{outputs} = {op} {f'<{settings}>' if settings else ''} ({names})"
    return Case(f"({ports}) => ({outputs}) {{{node}}}", 26, domains=MICROSOFT), given


def results(folder, *options, program=tensortap):
    """A case's outputs by name."""
    program("run", folder, "-o", folder / "results", *options)
    return {path.stem: np.load(path) for path in (folder / "results").rglob("*.npy")}


@pytest.fixture
def answered(write):
    """Writes a case whose answers come from the reference backend."""

    def answer(case, inputs):
        names = [output.name for output in case.model.graph.output]
        case.call(inputs, *(f32(0) for _ in names))
        expected = results(write(case), "--backend", "reference", program=release)
        case.calls.clear()
        return write(case.call(inputs, *(expected[name] for name in names)))

    return answer


def profile(folder, *options):
    return release.json("bench", folder, "--runs", 1, "--profile", *options)["profile"]


def check_on_every_isa(folders, max_error=1e-5):
    for isa in ISAS:
        tensortap("test", *folders, "--isa", isa, "--threads", 2, "--max-error", max_error)


def sizes(chance):
    """Queries and keys around the bounds of the methods, strips, panels, spans and blocks."""
    short = [(1, 1), (8, 17), (9, 16), (24, 64), (25, 65), (50, 50), (70, 7)]
    long = [(1, 255), (1, 257), (2, 600), (13, 511), (10, 512), (11, 513), (3, 1030)]
    return chance.choice(short + long)


def standard(chance):
    (queries, keys), batch = sizes(chance), chance.randint(1, 2)
    shared, group = chance.randint(1, 2), chance.choice([1, 1, 3])
    width, value_width = chance.choice([(1, 1), (8, 5), (19, 33), (16, 70)])
    past = chance.choice([0, keys // 2, keys - 1])
    shape = (*chance.choice([(), (batch, 1), (1, shared * group)]), queries, keys)
    inputs = {
        "q": normal(batch, shared * group, queries, width),
        "k": normal(batch, shared, keys - past, width, seed=1),
        "v": normal(batch, shared, keys - past, value_width, seed=2),
        "mask": chance.choice([None, flags(*shape), normal(*shape), normal(queries, keys // 2)]),
        "past_k": normal(batch, shared, past, width, seed=3) if past else None,
        "past_v": normal(batch, shared, past, value_width, seed=4) if past else None,
        "counts": None if past else maybe(chance, i64([keys - 1, keys // 3][:batch])),
    }
    attributes = {
        "is_causal": chance.randint(0, 1),
        "left_window_size": maybe(chance, chance.choice([0, 5, 300])),
        "right_window_size": maybe(chance, 3),
        "softcap": chance.choice([None, None, 1.5]),
        "scale": maybe(chance, 0.2),
    }
    return one_node("Attention", attributes, inputs, chance.choice(["y", "y, keys, values"]))


def group_query(chance):
    tokens, past = chance.choice([(1, 0), (1, 40), (1, 520), (2, 255), (30, 0), (20, 500)])
    total, room = past + tokens, past + chance.choice([0, tokens + 70])
    shared, group, width = chance.randint(1, 2), chance.choice([1, 3]), chance.choice([16, 44])
    rotates, pairs, is_packed = chance.randint(0, 1), chance.choice([3, width // 2]), tokens % 3
    inputs = {
        "q": normal(2, tokens, width * shared * (group + 2 * bool(is_packed))),
        "k": None if is_packed else normal(2, tokens, width * shared, seed=1),
        "v": None if is_packed else normal(2, tokens, width * shared, seed=2),
        "past_k": normal(2, shared, room, width),
        "past_v": normal(2, shared, room, width, seed=1),
        "last": i32([total - 1, total // 2]),
        "total": i32(total),
        "cos": normal(total, pairs) if rotates else None,
        "sin": normal(total, pairs, seed=1) if rotates else None,
        "ids": None,
        "bias": maybe(chance, normal(1, shared * group, tokens, total)),
        "sinks": maybe(chance, normal(shared * group)),
    }
    attributes = {
        "num_heads": shared * group,
        "kv_num_heads": shared,
        "do_rotary": rotates,
        "rotary_interleaved": chance.randint(0, 1),
        "local_window_size": maybe(chance, chance.choice([1, 100])),
    }
    outputs = chance.choice(["y", "y, keys, values"])
    return one_node("com.microsoft.GroupQueryAttention", attributes, inputs, outputs)


def multi_head(chance):
    queries, keys = sizes(chance)
    inputs = {
        "q": normal(2, queries, 24),
        "k": normal(2, keys, 24, seed=1),
        "v": normal(2, keys, 40, seed=2),
        "bias": maybe(chance, normal(88)),
        "mask": maybe(chance, i32([keys, keys // 2 + 1])),
        "added": maybe(chance, normal(1, 2, queries, keys)),
    }
    return one_node("com.microsoft.MultiHeadAttention", {"num_heads": 2}, inputs)


def projected(chance):
    tokens, past = chance.choice([(1, 300), (30, 0), (12, 9)])
    inputs = {
        "x": normal(2, tokens, 10),
        "w": normal(10, 48) / 3,
        "bias": maybe(chance, normal(48)),
        "mask": maybe(chance, i32([past + tokens, tokens])),
        "past": normal(2, 2, 2, past, 8) if past else None,
    }
    attributes = {"num_heads": 2, "unidirectional": chance.randint(0, 1)}
    return one_node("com.microsoft.Attention", attributes, inputs, "y, present" if past else "y")


def rotary(chance):
    pairs, tokens = chance.choice([1, 7, 8, 16, 17, 40]), chance.choice([1, 9])
    width = 2 * pairs + chance.choice([0, 6])
    inputs = {
        "x": chance.choice([normal(2, 3, tokens, width), normal(2, tokens, 3 * width)]),
        "cos": normal(20, pairs),
        "sin": normal(20, pairs, seed=1),
        "ids": i64([chance.sample(range(20), tokens) for _ in range(2)]),
    }
    attributes = {
        "num_heads": 3,
        "interleaved": chance.randint(0, 1),
        "rotary_embedding_dim": 2 * pairs,
    }
    return one_node("RotaryEmbedding", attributes, inputs)


@pytest.mark.parametrize(
    ("make", "count", "kernels"),
    [
        (standard, 40, {"attention_direct", "attention_tiled"}),
        (group_query, 20, {"attention_direct", "attention_tiled"}),
        (multi_head, 10, {"attention_direct", "attention_tiled"}),
        (projected, 6, {"attention_direct", "attention_tiled"}),
        (rotary, 12, {"rotary"}),
    ],
)
def test_routines_agree_with_the_reference(make, count, kernels, answered):
    chance = random.Random(make.__name__)
    folders = [answered(*make(chance)) for _ in range(count)]
    check_on_every_isa(folders)
    ran = {row["kernel"] for folder in folders for row in profile(folder)}
    assert ran - {"gemm"} == kernels


@pytest.mark.parametrize("count", [4, pytest.param(30, marks=pytest.mark.slow)])
@pytest.mark.parametrize("make", [standard, group_query, multi_head, projected, rotary])
def test_lowerings_agree_with_the_reference(make, count, answered):
    chance = random.Random(make.__name__)
    folders = [answered(*make(chance)) for _ in range(count)]
    release("test", *folders, *ONLY_NPU, "--no-check", "--max-error", 2e-2)


@pytest.mark.parametrize(("queries", "keys"), [(1, 20), (2, 600), (40, 40), (30, 600)])
@pytest.mark.parametrize("hider", ["flags", "minus infinity", "counts", "causality"])
def test_hidden_keys_may_hold_anything(hider, queries, keys, answered):
    k, v = normal(1, 1, keys, 8), normal(1, 1, keys, 8, seed=1)
    first = queries - 1 if hider == "causality" else keys - 9
    k[..., first::2, :], v[..., first::2, :], v[..., first + 1 :: 2, :] = np.nan, np.inf, np.nan
    seen = np.tile(np.arange(keys) < first, (queries, 1))
    seen[1:2] = False
    masks = {"flags": seen, "minus infinity": f32(np.where(seen, 0, -np.inf))}
    inputs = {"q": normal(1, 2, queries, 8), "k": k, "v": v, "mask": masks.get(hider)}
    inputs |= {
        "past_k": None,
        "past_v": None,
        "counts": i64([first]) if hider == "counts" else None,
    }
    folder = answered(*one_node("Attention", {"is_causal": int(hider == "causality")}, inputs))
    check_on_every_isa([folder])
    y = results(folder, program=release)["y"]
    assert np.isfinite(y[:, :, :-1] if hider == "causality" else y).all()
    assert hider not in masks or not y[:, :, 1:2].any()


@pytest.mark.parametrize(("queries", "keys"), [(1, 256), (3, 700), (40, 64), (70, 600)])
def test_a_cache_of_halves_is_read_where_it_lies(queries, keys, answered):
    """The mask leaves each query a stretch of the keys, and the first query none if it can."""
    places, tokens = np.arange(keys), np.arange(queries)[:, None]
    seen = (places > 7 * tokens % 20) & (places < keys // 3 + tokens)
    seen[0] &= queries == 1
    inputs = {
        "q": normal(1, queries, 48),
        "k": normal(1, keys, 24).astype("f2"),
        "v": normal(1, keys, 24, seed=1).astype("f2"),
        "mask": f32(np.where(seen, normal(queries, keys), -np.inf)),
    }
    inputs["v"][:, keys // 3 + queries :] = np.nan
    case = Case(
        f"""(float[1, {queries}, 48] q, float16[1, {keys}, 24] k, float16[1, {keys}, 24] v,
             float[{queries}, {keys}] mask) => (y) {{
            wide_k = Cast <to = 1> (k)
            wide_v = Cast <to = 1> (v)
            y = Attention <q_num_heads = 4, kv_num_heads = 2> (q, wide_k, wide_v, mask)
        }}""",
        24,
    )
    folder = answered(case, inputs)
    check_on_every_isa([folder])
    assert np.isfinite(results(folder, program=release)["y"]).all()
    assert [row["op"] for row in profile(folder)] == ["Attention"]


@pytest.mark.parametrize(("queries", "keys"), [(1, 3000), (900, 900)])
def test_results_do_not_depend_on_the_thread_count(queries, keys, write):
    inputs = {"q": normal(1, 2, queries, 32), "k": normal(1, 1, keys, 32)}
    inputs["v"] = normal(1, 1, keys, 32, seed=1)
    attributes = {"is_causal": int(queries > 1), "left_window_size": 700 if queries > 1 else None}
    case, given = one_node("Attention", attributes, inputs)
    folder = write(case.call(given, f32(0)))
    ys = [results(folder, "--threads", threads, program=release)["y"] for threads in (1, 2, 5)]
    assert len({y.tobytes() for y in ys}) == 1


def test_half_precision_rounds_only_what_is_stored(answered):
    chance = random.Random(0)
    folders = [answered(*make(chance)) for make in (standard, group_query, multi_head, rotary)]
    tensortap("test", *folders, "--precision", "fp16", "--max-error", 2**-11)


SPLIT_HEADS = """
    q4 = Reshape(xq, heads) q = Transpose <perm = [0, 2, 1, 3]> (q4)
    k4 = Reshape(xk, heads) kt = Transpose <perm = [0, 2, 3, 1]> (k4)
    v4 = Reshape(xv, heads) v = Transpose <perm = [0, 2, 1, 3]> (v4)
"""
JOIN_HEADS = "o = MatMul(p, v) ot = Transpose <perm = [0, 2, 1, 3]> (o) y = Reshape(ot, joined)"


def between(nodes):
    return SPLIT_HEADS + nodes + " " + JOIN_HEADS


# Each has a batch of 2, and 3 heads of width 8.
FORMS = {
    "padding added": between(
        "s = MatMul(q, kt) d = Div(s, root) m = Add(padding, d) p = Softmax <axis = 3> (m)"
    ),
    "casts": between(
        """s = MatMul(q, kt) d = Mul(small, s) w = Softmax(d)
        c = Cast <to = 1> (w) p = Cast <to = 1> (c)"""
    ),
    "scaled operands and zeroed NaNs": between(
        """qs = Mul(q, small) ks = Mul(kt, small) s = MatMul(qs, ks) m = Add(s, blocked)
        w = Softmax(m) bad = IsNaN(w) p = Where(bad, zero, w)"""
    ),
    "rows that see nothing": between("s = MatMul(q, kt) m = Add(s, blocked) p = Softmax(m)"),
    "filled and then zeroed": between(
        """s = MatMul(q, kt) m = Where(hidden, lowest, s) w = Softmax(m)
        p = Where(hidden, zero, w)"""
    ),
    "filled with a number that has weight": between(
        "s = MatMul(q, kt) m = Where(hidden, root, s) p = Softmax(m)"
    ),
    "two masks added": between(
        "s = MatMul(q, kt) b = Add(s, relative) m = Add(b, padding) p = Softmax(m)"
    ),
    "split projection and a causal Where": "xq, xk, xv = Split <axis = 2> (packed, thirds)"
    + between(
        """s = MatMul(q, kt) d = Div(s, root) c = Where(causal, d, lowest) m = Add(c, padding)
        p = Softmax(m)"""
    ),
    "sliced projection": """
        xq = Slice(packed, at0, at24, last) xk = Slice(packed, at24, at48, last)
        xv = Slice(packed, at48, at72, last)"""
    + between("s = MatMul(q, kt) p = Softmax(s)"),
    "gathered projection": """
        five = Reshape(packed, parts) all = Transpose <perm = [2, 0, 3, 1, 4]> (five)
        q = Gather(all, first) k = Gather(all, second) v = Gather(all, third)
        kt = Transpose <perm = [0, 1, 3, 2]> (k) s = MatMul(q, kt) p = Softmax(s)"""
    + JOIN_HEADS,
    "heads merged with the batch": """
        xs = Mul(xq, small)
        q4 = Reshape(xs, heads) qh = Transpose <perm = [0, 2, 1, 3]> (q4) q = Reshape(qh, merged)
        k4 = Reshape(xk, heads) kh = Transpose <perm = [0, 2, 1, 3]> (k4) k = Reshape(kh, merged)
        v4 = Reshape(xv, heads) vh = Transpose <perm = [0, 2, 1, 3]> (v4) v = Reshape(vh, merged)
        kt = Transpose <perm = [0, 2, 1]> (k) s = MatMul(q, kt)
        s4 = Reshape(s, scores4) m4 = Add(s4, padding) m = Reshape(m4, scores3) p = Softmax(m)
        o3 = MatMul(p, v) o = Reshape(o3, apart) ot = Transpose <perm = [0, 2, 1, 3]> (o)
        y = Reshape(ot, joined)""",
    "repeated keys, given transposed": """
        q4 = Reshape(xq, heads) q = Transpose <perm = [0, 2, 1, 3]> (q4)
        v = Expand(one_v, repeats) s = MatMul(q, one_kt) p = Softmax(s)"""
    + JOIN_HEADS,
    "matrices": "s = MatMul(matrix, matrix_t) p = Softmax(s) y = MatMul(p, matrix)",
}


def spelled_out(nodes, tokens, outputs="y"):
    hidden = ~flags(2, 1, tokens, tokens)
    hidden[1, :, 0] = True
    padding = f32(np.where(flags(2, 1, 1, tokens), 0, LOWEST))
    padding[1] = LOWEST
    inputs = {
        "xq": normal(2, tokens, 24),
        "xk": normal(2, tokens, 24, seed=1),
        "xv": normal(2, tokens, 24, seed=2),
        "packed": normal(2, tokens, 72),
        "one_kt": normal(2, 1, 8, tokens),
        "one_v": normal(2, 1, tokens, 8, seed=1),
        "matrix": normal(tokens, 8),
        "matrix_t": normal(8, tokens, seed=1),
        "padding": padding,
        "hidden": hidden,
        "blocked": f32(np.where(hidden, -np.inf, 0)),
    }
    lists = {
        "heads": [2, tokens, 3, 8],
        "joined": [2, tokens, 24],
        "merged": [6, tokens, 8],
        "apart": [2, 3, tokens, 8],
        "parts": [2, tokens, 3, 3, 8],
        "scores3": [6, tokens, tokens],
        "scores4": [2, 3, tokens, tokens],
        "repeats": [1, 3, 1, 1],
        "thirds": [24, 24, 24],
        "last": [-1],
        "first": 0,
        "second": 1,
        "third": -1,
    } | {f"at{start}": [start] for start in (0, 24, 48, 72)}
    constants = {name: i64(value) for name, value in lists.items()} | {
        "root": f32(2.5),
        "small": f32(0.6),
        "zero": f32(0),
        "lowest": LOWEST,
        "causal": np.tri(tokens, dtype=bool),
        "relative": normal(3, tokens, tokens),
    }
    made = {"xq", "xk", "xv"} if "packed" in nodes else set()
    words = set("".join(c if c.isalnum() or c == "_" else " " for c in nodes).split()) - made
    inputs, constants = ({k: v for k, v in d.items() if k in words} for d in (inputs, constants))
    return peer_case(nodes, inputs, outputs, **constants)


def ops(folder, *options):
    return [row["op"] for row in profile(folder, *options)]


@pytest.mark.parametrize("form", FORMS)
def test_spelled_out_attention_becomes_one_node(form, write):
    folders = [write(spelled_out(FORMS[form], tokens)) for tokens in (2, 37)]
    check_on_every_isa(folders)
    assert [ops(folder) for folder in folders] == [["Attention"]] * 2


def test_a_fused_attention_stands_for_its_nodes_and_counts_their_work(write):
    case = spelled_out(FORMS["padding added"], 37)
    folder = write(case)
    fused, apart = (
        release.json("bench", folder, "--runs", 1, "--profile", *options)
        for options in [(), ("--no-fusion",)]
    )
    assert fused["gflop"] == pytest.approx(apart["gflop"])
    assert "Attention" not in [row["op"] for row in apart["profile"]]
    assert set(release.placements(folder).values()) == {"cpu"}
    tensortap("test", folder, "--precision", "fp16", "--max-error", 2**-11)


@pytest.mark.parametrize(
    ("kept", "fuses"),
    [*itertools.product(["s", "d", "m", "p"], [False]), ("kt", True), ("v4", True), ("o", True)],
)
def test_a_tensor_that_is_read_elsewhere_survives(kept, fuses, write):
    folder = write(spelled_out(FORMS["padding added"], 11, f"y, {kept}"))
    tensortap("test", folder, "--max-error", 1e-5)
    assert ("Attention" in ops(folder)) == fuses


@pytest.mark.parametrize(
    "nodes",
    [
        "s = MatMul(q, kt) p = Softmax <axis = 2> (s)",
        "s = MatMul(q, kt) m = Add(s, relative) d = Mul(m, small) p = Softmax(d)",
        "s = MatMul(q, kt) d = Div(root, s) p = Softmax(d)",
        "s = MatMul(q, kt) w = Softmax(s) p = Where(hidden, zero, w)",
        "s = MatMul(q, kt) m = Where(hidden, root, s) w = Softmax(m) p = Where(hidden, zero, w)",
        "s = MatMul(q, kt) m = Where(causal, s, lowest) w = Softmax(m) p = Where(hidden, w, zero)",
    ],
)
def test_what_only_looks_like_attention_is_left_alone(nodes, write):
    folder = write(spelled_out(between(nodes), 5))
    tensortap("test", folder, "--max-error", 1e-4)
    assert "Attention" not in ops(folder)


def quantised_cache(name, kind, shape, seed):
    """The node that gives it as floats, and what is stored."""
    if kind == "f16":
        return f"{name} = Cast <to = 1> ({name}s)", normal(*shape, seed=seed).astype("f2")
    blocks = np.random.default_rng(seed).integers(
        0, 256, (np.prod(shape) // 32, 2 + 4 * int(kind[1])), "u1"
    )
    blocks[:, :2] = (normal(len(blocks), 1, seed=seed) / 2 ** int(kind[1])).astype("f2").view("u1")
    attributes = f'format = "gguf:{kind}", shape = {list(shape)}'
    return f"{name} = DequantizePacked <{attributes}> ({name}s)", blocks


@pytest.mark.parametrize("seed", range(8))
def test_a_quantised_cache_is_read_where_it_lies(seed, write):
    choose = random.Random(seed).choice
    kinds = [("q8_0", "q8_0"), ("q4_0", "q4_0"), ("q8_0", "f16"), ("f16", "q4_0")][seed % 4]
    batch, tokens, total = choose([1, 2]), choose([1, 3, 21]), choose([5, 300])
    width = 48 if seed == 7 else choose([32, 96])
    (k, ks), (v, vs) = (
        quantised_cache(name, kind, (batch, total, 2 * width), ord(name))
        for name, kind in zip("kv", kinds, strict=True)
    )
    inputs = {"q": normal(batch, tokens, 4 * width), "ks": ks, "vs": vs, "m": normal(tokens, total)}
    attention = "y = Attention <q_num_heads = 4, kv_num_heads = 2> (q, k, v, m)"
    case = Case(f"() => (y) {{ {k} {v} {attention} }}", 28).declare(inputs)
    model = write(case) / "model.onnx"
    (wanted,) = tap.Session(model, backend="reference").run(None, inputs)
    folder = write(case.call(inputs, wanted))
    for isa in ISAS:
        tensortap("test", folder, "--isa", isa, "--max-error", 1e-5)
    release("test", folder, "--precision", "fp16", "--max-error", 5e-3)
    profile = release.json("bench", folder, "--runs", 1, "--profile")["profile"]
    checked = release.json("test", folder, "--max-error", 1e-5, "--check-rewrites")[
        "rewrites_checked"
    ]
    assert (len(profile) == 1) == ("read a quantised cache" in checked) == (width % 32 == 0)
