"""How each peer converts, loads and runs a model. Importing this imports none of them."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from zoo.mnn.native import CONVERTER

Run = Callable[[], list[np.ndarray]]


@dataclass(frozen=True)
class Job:
    model: Path
    converted: Path  # the folder with the peer's own form of the model
    inputs: dict[str, np.ndarray]
    outputs: list[str]
    dims: dict[str, int]
    threads: int
    seconds: float


@dataclass(frozen=True)
class Peer:
    name: str
    title: str
    packages: tuple[str, ...]  # the first is the one to import
    # Takes the imported package. The peer is told the input shapes, so that it can fuse the most.
    load: Callable[[Any, Job], Run]
    # Gives the command that turns model.onnx in the working folder into `converted_files`.
    converter: Callable[[list[np.ndarray]], list[str]] | None = None
    converted_files: tuple[str, ...] = ()

    def version(self) -> str:
        """Raises PackageNotFoundError if the peer is not installed."""
        return "+".join(metadata.version(package) for package in self.packages)


def load_onnxruntime(ort: Any, job: Job) -> Run:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = job.threads
    options.log_severity_level = 3
    for name, size in job.dims.items():
        options.add_free_dimension_override_by_name(name, size)
    session = ort.InferenceSession(job.model, options, providers=["CPUExecutionProvider"])
    return lambda: session.run(job.outputs, job.inputs)


def load_openvino(ov: Any, job: Job) -> Run:
    core = ov.Core()
    model = core.read_model(job.model)
    model.reshape({name: ov.PartialShape(x.shape) for name, x in job.inputs.items()})
    config = {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": job.threads,
    }
    request = core.compile_model(model, "CPU", config).create_infer_request()
    for name, x in job.inputs.items():
        request.get_tensor(name).shape = x.shape
        request.get_tensor(name).data[...] = x
    return lambda: list(request.infer(share_outputs=True).to_tuple())


def mnn_converter(inputs: list[np.ndarray]) -> list[str]:
    files = ["--modelFile", "model.onnx", "--MNNModel", "model.mnn"]
    return [*CONVERTER, "-f", "ONNX", *files, "--optimizePrefer", "2"]


def load_mnn(mnn: Any, job: Job) -> Run:
    config = {"backend": "CPU", "precision": "high", "numThread": job.threads}
    manager = mnn.nn.create_runtime_manager((config,))
    manager.set_external(str(job.converted / "model.mnn.weight"))
    module = mnn.nn.load_module_from_file(
        str(job.converted / "model.mnn"),
        list(job.inputs),
        job.outputs,
        runtime_manager=manager,
        shape_mutable=False,
        rearrange=True,
    )
    expr = mnn.expr
    inputs = []
    for x in job.inputs.values():  # MNN narrows int64 to int32
        dtype, kind = (np.float32, expr.float) if x.dtype.kind == "f" else (np.int32, expr.int)
        inputs.append(expr.const(x.astype(dtype), list(x.shape), expr.NCHW, kind))

    def run() -> list[np.ndarray]:
        outputs = [expr.convert(y, expr.NCHW) for y in module.forward(inputs)]
        return [np.array(y.read()) for y in outputs]

    return run


def ncnn_converter(inputs: list[np.ndarray]) -> list[str]:
    shapes = ",".join(f"{list(x.shape)}{x.dtype.kind}{8 * x.itemsize}" for x in inputs)
    program = metadata.distribution("pnnx").locate_file("pnnx/pnnx")  # its wrapper needs PyTorch
    return [str(program), "model.onnx", "inputshape=" + shapes.replace(" ", ""), "fp16=0"]


def load_ncnn(ncnn: Any, job: Job) -> Run:
    net = ncnn.Net()
    net.opt.num_threads = job.threads
    for option in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
        setattr(net.opt, f"use_{option}", False)
    stem = job.converted / "model.ncnn"
    if net.load_param(f"{stem}.param") or net.load_model(f"{stem}.bin"):
        raise RuntimeError("ncnn cannot load the converted model")
    # ncnn has no batch axis and no int64.
    arrays = [x[0].astype(np.int32) if x.dtype == np.int64 else x[0] for x in job.inputs.values()]

    def run() -> list[np.ndarray]:
        with net.create_extractor() as extractor:
            for i, x in enumerate(arrays):
                extractor.input(f"in{i}", ncnn.Mat(x).clone())
            results = [extractor.extract(f"out{i}") for i in range(len(job.outputs))]
            if any(status for status, _ in results):
                raise RuntimeError("ncnn cannot run the converted model")
            return [np.array(y) for _, y in results]

    return run


ONNX_RUNTIME = Peer("onnxruntime", "ONNX Runtime", ("onnxruntime",), load_onnxruntime)
OPENVINO = Peer("openvino", "OpenVINO", ("openvino",), load_openvino)
MNN = Peer("mnn", "MNN", ("MNN",), load_mnn, mnn_converter, ("model.mnn",))
NCNN = Peer(
    "ncnn",
    "ncnn",
    ("ncnn", "pnnx"),
    load_ncnn,
    ncnn_converter,
    ("model.ncnn.param", "model.ncnn.bin"),
)
PEERS = {peer.name: peer for peer in (ONNX_RUNTIME, OPENVINO, MNN, NCNN)}
