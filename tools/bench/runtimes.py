"""The runtimes that only predict: ONNX Runtime and OpenVINO, on the CPU."""

import os
from collections.abc import Callable
from typing import Any

import onnxruntime
import openvino
from numpy.typing import NDArray

Array = NDArray[Any]
# From named inputs to the first output.
Network = Callable[[dict[str, Array]], Array]


def with_onnx_runtime(file: str, threads: int) -> Network:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)[0]


def with_openvino(file: str, threads: int) -> Network:
    # Left alone, it computes in bfloat16 where the processor has that.
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    model = openvino.Core().compile_model(file, "CPU", settings)
    return lambda inputs: model(inputs)[0]


def load(file: str, threads: int) -> dict[str, Network]:
    """An ONNX file in each runtime."""
    networks = {"OpenVINO": with_openvino(file, threads)}
    # ONNX Runtime has no switch that holds it to an instruction set.
    if "MXNET_CPU_ISA" not in os.environ:
        networks["ONNX Runtime"] = with_onnx_runtime(file, threads)
    return networks


def describe() -> str:
    return f"ONNX Runtime {onnxruntime.__version__}, OpenVINO {openvino.__version__}"
