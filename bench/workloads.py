"""What is timed: one data set of one case."""

from dataclasses import dataclass
from pathlib import Path

import onnx

from zoo.catalogue import BUILDERS, case
from zoo.data_sets import Tensors, read_tensors

STANDARD = [
    "resnet18",
    "resnet50",
    "mobilenetv2-random",
    "pplcnet",
    "minilm",
    "vit-base",
    "whisper-tiny-encoder",
    "piper",
    "paraformer-decoder-random:1",
    "resnet18-qdq-u8u8",
    "minilm-int8",
    "smollm2-135m-q4:0",
    "smollm2-135m-q4:1",
]

# An op with one of these in its name makes a model a quantised one.
QUANTISED_OPS = ("Quantize", "Dequantize", "QLinear", "QGemm", "Integer", "NBits")


@dataclass(frozen=True)
class Workload:
    name: str
    folder: Path
    number: int  # of the data set
    inputs: Tensors
    expected: Tensors
    dims: dict[str, int]  # the values of the inputs' symbolic dimensions
    is_quantised: bool

    @property
    def data_set(self) -> Path:
        return self.folder / f"test_data_set_{self.number}"

    @property
    def is_mnn(self) -> bool:
        return (self.folder / "model.mnn").exists()

    def model_files(self) -> list[Path]:
        """The model, and the files beside it, which may hold its weights."""
        return sorted(path for path in self.folder.iterdir() if path.is_file())

    def link_model(self, folder: Path) -> None:
        for path in self.model_files():
            (folder / path.name).symlink_to(path)


def locate(text: str) -> tuple[str, Path, int]:
    """The name, folder and data set that `NAME[:N]` or `FOLDER[:N]` stands for.

    Builds a model of the zoo if need be. Raises ValueError if there is no such data set.
    """
    source, colon, number = text.rpartition(":")
    if not colon or not number.isdecimal():
        source, colon, number = text, "", "0"
    folder = case(source) if source in BUILDERS else Path(source).resolve()
    if not (folder / "model.onnx").is_file():
        raise ValueError(f"'{source}' is neither a model of the zoo nor a folder with model.onnx")
    if not (folder / f"test_data_set_{int(number)}/output_0.pb").is_file():
        raise ValueError(f"'{source}' has no data set {number} with expected outputs")
    name = f"{folder.name}:{number}" if colon else folder.name
    return name, folder, int(number)


def symbolic_dims(graph: onnx.GraphProto, inputs: Tensors) -> dict[str, int]:
    """Leaves out a name, such as "?", that an exporter gave to axes of different sizes."""
    sizes: dict[str, set[int]] = {}
    for value in graph.input:
        if value.name in inputs:
            declared = value.type.tensor_type.shape.dim
            for dim, size in zip(declared, inputs[value.name].shape, strict=False):
                if dim.dim_param:
                    sizes.setdefault(dim.dim_param, set()).add(size)
    return {name: min(seen) for name, seen in sizes.items() if len(seen) == 1}


def read_workload(name: str, folder: Path, number: int) -> Workload:
    data_set = folder / f"test_data_set_{number}"
    graph = onnx.load(folder / "model.onnx", load_external_data=False).graph
    inputs = read_tensors(data_set, "input")
    expected = read_tensors(data_set, "output")
    is_quantised = any(word in node.op_type for node in graph.node for word in QUANTISED_OPS)
    dims = symbolic_dims(graph, inputs)
    return Workload(name, folder, number, inputs, expected, dims, is_quantised)
