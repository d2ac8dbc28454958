"""Makers of random cases for the ops that move, pool or resample. Each takes a random.Random."""

import numpy as np

from tests.cases.kit import f32, i64, normal, peer_case


def any_shape(chance, least=1, most=6):
    rank = chance.randint(least, most)
    return [chance.choice([1, 2, 3, 5, 9, 34][: 6 if rank < 4 else 4]) for _ in range(rank)]


def generator(chance):
    return np.random.default_rng(chance.getrandbits(32))


def data(chance, shape, dtype=None):
    """Elements that an NPU holds exactly. The integers are too long for any float."""
    dtype = dtype or chance.choice(["f4", "f4", "i8", "?"])
    top = {"f": 1 << 10, "i": 1 << 30, "b": 1}[np.dtype(dtype).kind]
    return np.asarray(generator(chance).integers(-top, top, shape)).astype(dtype)


def indices_into(chance, sizes, shape):
    return i64(generator(chance).integers(-i64(sizes), sizes, shape))


def moving_case(chance, nodes, x, outputs="y", either=None, **lists):
    """`either` holds operands that may be constants or inputs. `x` may come channels-last."""
    inputs = {"x": x}
    constants = {name: i64(value) for name, value in lists.items()}
    for name, value in (either or {}).items():
        chance.choice([inputs, constants])[name] = value
    if x.dtype == "f4" and 3 <= x.ndim <= 5 and chance.random() < 0.5:
        inputs["raw"] = inputs.pop("x")
        nodes = f"x = MaxPool <kernel_shape = {[1] * (x.ndim - 2)}> (raw) {nodes}"
    return peer_case(nodes, inputs, outputs, opset=19, **constants)


def transpose(chance):
    shape = chance.choice([any_shape(chance), [chance.choice([2, 3]) for _ in range(7)]])
    order = chance.sample(range(len(shape)), len(shape))
    nodes = f"a = Reshape(x, shape) b = Transpose <perm = {order}> (a) y = Flatten(b)"
    return moving_case(chance, nodes, data(chance, shape).ravel(), shape=shape)


def repeat(chance):
    shape = any_shape(chance)
    x = data(chance, shape)
    if chance.random() < 0.5:
        times = [chance.choice([1, 1, 2, 3]) for _ in shape]
        return moving_case(chance, "y = Tile(x, times)", x, times=times)
    wider = [chance.randint(1, 3) if size == 1 else size for size in [1, *shape]]
    return moving_case(chance, "y = Expand(x, wider)", x, wider=wider)


def blocks(chance):
    size, channels, height, width = (chance.randint(1, 3) for _ in range(4))
    node = f'DepthToSpace <blocksize = {size}, mode = "{chance.choice(["DCR", "CRD"])}">'
    x = data(chance, [chance.randint(1, 2), channels * size * size, height, width], "f4")
    nodes = f"wide = {node} (x) y = SpaceToDepth <blocksize = {size}> (wide)"
    return moving_case(chance, nodes, x, "y, wide")


def slices(chance):
    shape = any_shape(chance)
    steps = [chance.choice([1, 1, 2, 3, -1, -2]) for _ in shape]
    starts = [chance.randrange(size) for size in shape]
    ends = [99 * step for step in steps]
    lists = {"starts": starts, "ends": ends, "axes": range(len(shape)), "steps": steps}
    nodes = "y = Slice(x, starts, ends, axes, steps)"
    return moving_case(chance, nodes, data(chance, shape), **lists)


def pad(chance):
    shape = any_shape(chance)
    x = data(chance, shape)
    mode = chance.choice(["constant", "constant", "reflect", "edge", "wrap"])
    lowest = -1 if mode == "constant" else 0
    pads = [chance.randint(lowest if size > 2 else 0, min(size - 1, 3)) for size in 2 * shape]
    filler = chance.choice([data(chance, [], x.dtype), np.zeros([], x.dtype)])
    nodes = f'y = Pad <mode = "{mode}"> (x, pads, filler)'
    return moving_case(chance, nodes, x, either={"filler": filler}, pads=pads)


def pad_after_cut(chance):
    shape = any_shape(chance, most=5)
    axis = chance.choice([len(shape) - 1, chance.randrange(len(shape))])
    sizes = [chance.choice([1, 4, 18, 32]), chance.choice([1, 4, 7])]
    shape[axis] = sum(sizes)
    x = data(chance, shape, chance.choice(["f4", "f4", "f4", "i8"]))
    shape[axis] = chance.randint(1, 3)
    border = chance.choice([np.zeros(shape, x.dtype)] * 2 + [np.full(shape, 3, x.dtype)])
    pads = [chance.randint(0, 2) for _ in 2 * shape]
    cut = chance.choice(["left", "right"])
    parts = chance.choice([f"c, {cut}", f"{cut}, c", f"c, {cut}, c", "right, c, left"])
    use = chance.choice([f"Pad({cut}, pads)", f"Concat <axis = {axis}> ({parts})"])
    nodes = f"left, right = Split <axis = {axis}> (x, sizes) y = {use}"
    return moving_case(chance, nodes, x, "y, left, right", {"c": border}, sizes=sizes, pads=pads)


def gather(chance):
    shape = any_shape(chance)
    axis = chance.randrange(-len(shape), len(shape))
    indices = indices_into(chance, shape[axis], any_shape(chance, 0, 2)[: 7 - len(shape)])
    nodes = f"y = Gather <axis = {axis}> (x, i)"
    return moving_case(chance, nodes, data(chance, shape), either={"i": indices})


def gather_rows(chance):
    shape = [chance.choice([1, 3]), chance.choice([2, 7, 300]), chance.choice([1, 2, 4, 8, 16, 24])]
    indices = indices_into(chance, shape[1], chance.choice([32, 70, 300]))
    nodes = "y = Gather <axis = 1> (x, i)"
    return moving_case(chance, nodes, data(chance, shape), either={"i": indices})


def gather_elements(chance):
    shape = any_shape(chance)
    axis = chance.randrange(-len(shape), len(shape))
    picked = [chance.choice([size, chance.randint(1, size)]) for size in shape]
    picked[axis] = chance.randint(1, 6)
    indices = indices_into(chance, shape[axis], picked)
    nodes = f"y = GatherElements <axis = {axis}> (x, i)"
    return moving_case(chance, nodes, data(chance, shape), either={"i": indices})


def gather_nd(chance):
    shape = any_shape(chance)
    batch = chance.randrange(min(len(shape), 3))
    sizes = shape[batch : chance.randint(batch + 1, len(shape))]
    indices = indices_into(chance, sizes, [*shape[:batch], chance.randint(1, 5), len(sizes)])
    nodes = f"y = GatherND <batch_dims = {batch}> (x, i)"
    return moving_case(chance, nodes, data(chance, shape), either={"i": indices})


def scatter(chance):
    """Only a reduction meets an element twice, since ONNX leaves the order open."""
    shape = any_shape(chance)
    reduction = chance.choice(["none", "none", "none", "add", "mul"])
    repeats = reduction != "none"
    if chance.random() < 0.5:
        axis = chance.randrange(len(shape))
        picked = [chance.randint(1, size) for size in shape]
        picked[axis] = 3 if repeats else 1
        op = f"ScatterElements <axis = {axis},"
        indices = indices_into(chance, shape[axis], picked)
    else:
        sizes = shape[: chance.randint(1, len(shape))]
        rows = generator(chance).choice(np.prod(sizes), min(4, np.prod(sizes)), replace=repeats)
        indices = np.stack(np.unravel_index(rows, sizes), -1) - chance.randint(0, 1) * i64(sizes)
        op, picked = "ScatterND <", [len(rows), *shape[len(sizes) :]]
    x = data(chance, shape, "f4" if repeats else None)
    updates = data(chance, picked, x.dtype)
    if repeats:
        x, updates = x % 9 - 4, updates % 9 - 4
    nodes = f'y = {op} reduction = "{reduction}"> (x, i, u)'
    return moving_case(chance, nodes, x, either={"i": indices, "u": updates})


def mask(chance):
    shape = any_shape(chance, 2, 5)
    if chance.random() < 0.5:
        nodes = f"y = Trilu <upper = {chance.randint(0, 1)}> (x, k)"
        k = i64(chance.randint(-3, 3))
        return moving_case(chance, nodes, data(chance, shape), either={"k": k})
    depth = chance.choice([1, 4, 40])
    nodes = f"y = OneHot <axis = {chance.randint(-len(shape) - 1, len(shape))}> (x, depth, values)"
    values = data(chance, [2], chance.choice(["f4", "i8"]))
    x = indices_into(chance, depth + 2, shape)
    return moving_case(chance, nodes, x, either={"values": values}, depth=depth)


def pool(chance):
    rank = chance.choice([1, 2, 2, 2, 3])
    kernel = [chance.choice([2, 2, 3, 3, 5]) for _ in range(rank)]
    dilations = [chance.choice([1, 1, 1, 2]) if size < 5 else 1 for size in kernel]
    pads = [chance.randrange(size) for size in 2 * kernel]
    explicit = f"pads = {pads}, dilations = {dilations}, ceil_mode = {chance.randint(0, 1)}"
    centred = f"pads = {[(size - 1) // 2 for size in 2 * kernel]}"
    padding = chance.choice([explicit, explicit, centred, 'auto_pad = "SAME_UPPER"'])
    strides = [chance.randint(1, min(size, 3)) for size in kernel]
    window = f"kernel_shape = {kernel}, strides = {strides}, {padding}"
    average = f"AveragePool <{window}, count_include_pad = {chance.randint(0, 1)}>"
    norm = f"LpPool <{window}, p = {chance.randint(1, 3)}>"
    whole = chance.choice(["GlobalMaxPool", "GlobalAveragePool"])
    op = chance.choice([f"MaxPool <{window}>", average] * 3 + [norm, whole])
    sizes = [chance.choice([5, 6, 7, 8, 9, 17]) for _ in kernel]
    x = normal(chance.randint(1, 2), chance.choice([1, 5, 40]), *sizes) + chance.choice([-3, 2])
    return peer_case(f"y = {op} (x)", {"x": x}, opset=19)


def move_then_slide(chance):
    """HTP's compiler folds padding and cuts into the window of the op that follows."""
    x = normal(1, 8, chance.choice([8, 9, 16]), chance.choice([8, 9, 17])) + chance.choice([-3, 2])
    move = chance.choice(
        [
            "m = Pad(image, pads)",
            "m = Slice(image, starts, ends, axes)",
            "m = Concat <axis = 2> (image, zeros)",
            "m = Concat <axis = 2> (zeros, image)",
            "m = Concat <axis = 3> (image, image)",
            "a, b = Split <axis = 1> (image) m = Concat <axis = 1> (b, a)",
        ]
    )
    size, stride = chance.choice([2, 3, 3]), chance.randint(1, 2)
    border = chance.choice([0, size // 3])
    window = f"kernel_shape = {[size] * 2}, strides = {[stride] * 2}, pads = {[border] * 4}"
    uneven = f"kernel_shape = [3,3], pads = {[chance.randint(0, 2) for _ in range(4)]}"
    slides = [f"Conv <{window}> (m, w)", f"MaxPool <{window}> (m)", f"AveragePool <{window}> (m)"]
    slide = chance.choice([*slides, f"MaxPool <{uneven}> (m)", f"AveragePool <{uneven}> (m)"])
    nodes = f"image = Conv(x, mix) {move} y = {slide}"
    top, left, bottom, right = (chance.randint(0, 2) for _ in range(4))
    lists = {"pads": [0, 0, top, left, 0, 0, bottom, right], "axes": [2, 3]}
    lists |= {"starts": [top, left], "ends": [-1 - bottom, -1 - right]}
    constants = {name: i64(value) for name, value in lists.items()}
    constants |= {"mix": abs(normal(8, 8, 1, 1)) / 8, "w": normal(4, 8, size, size)}
    constants["zeros"] = np.zeros([1, 8, 1, x.shape[3]], "f4")
    return peer_case(nodes, {"x": x}, **constants)


def resize(chance):
    mode = chance.choice(["nearest", "nearest", "linear", "linear", "cubic"])
    mapping = chance.choice(["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"])
    rounding = chance.choice(["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
    rank = 2 if mode == "cubic" else chance.choice([2, 2, 2, 3])
    shape = [chance.randint(1, 2), chance.choice([1, 3, 33])]
    shape += [chance.choice([2, 4, 5, 12]) for _ in range(rank)]
    whole = chance.random() < 0.4
    scales = [chance.choice([1, 2, 3, 4] if whole else [0.5, 0.75, 1.5, 2]) for _ in range(rank)]
    attributes = f'mode = "{mode}", coordinate_transformation_mode = "{mapping}"'
    nodes = f'y = Resize <{attributes}, nearest_mode = "{rounding}"> (x, "", scales)'
    return peer_case(nodes, {"x": normal(*shape)}, opset=19, scales=f32([1, 1, *scales]))


def grid_sample(chance):
    batch = chance.randint(1, 2)
    x = normal(batch, chance.choice([1, 3, 33]), chance.randint(2, 7), chance.randint(2, 7))
    points = [batch, chance.randint(1, 5), chance.randint(1, 5), 2]
    grid = f32(generator(chance).integers(-96, 96, points) / 64)
    attributes = f'padding_mode = "{chance.choice(["zeros", "border", "reflection"])}"'
    nodes = f"y = GridSample <{attributes}, align_corners = {chance.randint(0, 1)}> (x, grid)"
    return peer_case(nodes, {"x": x, "grid": grid}, opset=20)


def recurrent(chance):
    op, gates = chance.choice([("RNN", 1), ("GRU", 3), ("GRU", 3), ("LSTM", 4), ("LSTM", 4)])
    direction = chance.choice(["forward", "reverse", "bidirectional"])
    ways = 2 if direction == "bidirectional" else 1
    steps, batch, features, size = (chance.choice([1, 2, 5]) for _ in range(4))
    rows = gates * size
    shapes = {"w": [rows, features], "r": [rows, size], "b": [2 * rows], "h": [batch, size]}
    if op == "LSTM":
        shapes |= {"c": [batch, size], "p": [3 * size]}
    inputs, constants, names = {"x": normal(steps, batch, features)}, {}, []
    for seed, (name, shape) in enumerate(shapes.items()):
        is_given = name in "wr" or chance.random() < 0.6
        names.append(name if is_given else '""')
        if is_given:
            chance.choice([inputs, constants])[name] = normal(ways, *shape, seed=seed + 1) / 2
    names.insert(3, '""')
    attributes = f'hidden_size = {size}, direction = "{direction}"'
    if op == "GRU":
        attributes += f", linear_before_reset = {chance.randint(0, 1)}"
    outputs = "y, state, memory" if op == "LSTM" else "y, state"
    nodes = f"{outputs} = {op} <{attributes}> (x, {', '.join(names)})"
    return peer_case(nodes, inputs, outputs, **constants)


def quantised(chance):
    """A case of floats between QuantizeLinear and DequantizeLinear, whose zero point is not 0."""
    use = chance.choice(
        [
            "Pad(d, pads)",
            "Pad(d, pads, filler)",
            'Pad <mode = "reflect"> (d, pads)',
            "Slice(d, starts, ends, axes)",
            "Concat <axis = 1> (d, d)",
            "Tile(d, times)",
            "Gather <axis = 2> (d, axes)",
            "Transpose(d)",
            "DepthToSpace <blocksize = 2> (d)",
            'Resize (d, "", scales)',
            'Resize <mode = "linear"> (d, "", scales)',
            "MaxPool <kernel_shape = [2,3], pads = [0,1,1,1]> (d)",
            "AveragePool <kernel_shape = [3,3], pads = [1,1,1,1]> (d)",
        ]
    )
    nodes = f"""
        q = QuantizeLinear(x, scale, zero) d = DequantizeLinear(q, scale, zero)
        moved = {use}
        r = QuantizeLinear(moved, step, zero) y = DequantizeLinear(r, step, zero)
    """
    lists = {"starts": [1, 1], "ends": [4, 5], "axes": [2, 3], "times": [1, 2, 1, 2]}
    constants = {name: i64(value) for name, value in lists.items()}
    constants |= {"pads": i64([0, 0, 1, 2] * 2), "filler": f32(1.5), "scale": f32(1 / 32)}
    # At the input's own scale a blend lands exactly between two codes, and may round either way.
    blends = "linear" in use or "Average" in use
    constants["step"] = f32(0.0313717) if blends else constants["scale"]
    constants["scales"] = f32([1, 1, *[chance.choice([1.5, 2])] * 2])
    constants["zero"] = chance.choice([np.uint8(100), np.int8(-20), np.uint16(3000)])
    x = normal(1, chance.choice([4, 8, 32]), 6, 8) * 2 + 3  # one step is under 1% of the largest
    return peer_case(nodes, {"x": x}, opset=21, **constants)


EXACT = [transpose, repeat, blocks, slices, pad, pad_after_cut]
EXACT += [gather, gather_rows, gather_elements, gather_nd, scatter, mask]
ROUNDED = [pool, move_then_slide, resize, grid_sample, recurrent, quantised]
