"""Many small random graphs side by side in one model, checked against the reference backend."""

import random

import numpy as np

from tests.cases.kit import MICROSOFT, Case, i64
from tests.e2e.program import release, tensortap

ISAS = release.json("doctor")["cpu"]["isas"]


def saved(folder, threads, flags):
    """The bytes of every output."""
    results = folder / f"with_{threads}"
    release("run", folder, "--threads", threads, "-o", results, *flags)
    files = sorted(results.glob("**/*.npy"))
    assert files
    return [file.read_bytes() for file in files]


class Bundle:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.numbers = np.random.default_rng(self.chance.getrandbits(32))
        self.lines, self.outputs, self.inputs, self.constants = [], [], {}, {}

    @classmethod
    def of(cls, make, count):
        bundle = cls(make.__name__)
        for _ in range(count):
            make(bundle)
        return bundle

    def shape(self, least_rank=1, most_rank=4, sizes=(1, 2, 3, 5, 9, 35)):
        while True:
            rank = self.chance.randint(least_rank, most_rank)
            shape = [self.chance.choice(sizes) for _ in range(rank)]
            if np.prod(shape) < 20000:
                return shape

    def values(self, shape, dtype="f4"):
        numbers = np.asarray(self.numbers.standard_normal(shape))
        return (numbers > 0 if dtype == "?" else numbers * 3).astype(dtype)

    def input(self, values):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = np.asarray(values)
        return name

    def constant(self, values):
        name = f"c{len(self.constants)}"
        self.constants[name] = i64(values) if isinstance(values, list) else values
        return name

    def node(self, op, *inputs, outputs=1):
        """Gives the name of the output, or a list if there are several."""
        names = [f"t{len(self.lines)}_{i}" for i in range(outputs)]
        self.lines.append(f"{', '.join(names)} = {op} ({', '.join(inputs)})")
        return names[0] if outputs == 1 else names

    def channels_last(self, name, rank):
        """The same values, by way of an op that works in that layout only."""
        return self.node(f"MaxPool <kernel_shape = {[1] * (rank - 2)}>", name)

    def in_any_layout(self, values):
        name = self.input(values)
        if values.dtype.kind == "f" and 2 < values.ndim < 6 and self.chance.random() < 0.6:
            return self.channels_last(name, values.ndim)
        return name

    def output(self, *names):
        """A model's own output has a fixed layout and memory, so half pass through a copy."""
        for name in names:
            is_direct = self.chance.random() < 0.5
            self.outputs.append(
                name if is_direct else self.node("Concat <axis = 0>", *[self.flat(name)] * 2)
            )

    def flat(self, name):
        return self.node("Reshape", name, self.constant([-1]))

    def case(self):
        text = f"() => ({', '.join(self.outputs)}) {{ {' '.join(self.lines)} }}"
        case = Case(text, opset=23, domains=MICROSOFT, **self.constants)
        return case.declare(self.inputs)

    def check(self, write, max_error, *more_flags):
        """Runs it in several ways, and gives the pairs of op and kernel of a run with fusion."""
        case = self.case()
        blank = write(case)
        np.savez(blank / "inputs.npz", **self.inputs)
        words = ["-i", blank / "inputs.npz", "-o", blank / "answers", "--backend", "reference"]
        tensortap("run", blank / "model.onnx", *words)
        answers = [np.load(next(blank.glob(f"answers/**/{name}.npy"))) for name in self.outputs]
        folder = write(case.call(self.inputs, *answers))
        ways = [("--isa", isa, "--threads", 1) for isa in ISAS] + [("--no-fusion", "--threads", 3)]
        for flags in ways:
            tensortap("test", folder, "--max-error", max_error, *flags, *more_flags)
        assert saved(folder, 1, more_flags) == saved(folder, 2, more_flags)
        profile = release.json("bench", folder, "--runs", 1, "--profile", *more_flags)["profile"]
        return [(row["op"], row["kernel"]) for row in profile]
