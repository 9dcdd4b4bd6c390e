"""A workload that predicts, exported from PyTorch to the runtimes that read ONNX."""

import tempfile
import time
from collections.abc import Callable
from functools import partial

import runtimes
import torch
from pytorch import WARM_UP_STEPS, draw_batches
from workloads import Workload


def peers(workload: Workload, threads: int) -> list[tuple[str, Callable[[], float]]]:
    """For each runtime, its name and what measures its samples a second."""
    batches = [data for data, _ in draw_batches(workload, "cpu")]
    inputs = [{"data": data.numpy()} for data in batches]
    model = torch.nn.Sequential(workload.network(), torch.nn.Softmax(1)).eval()
    with tempfile.TemporaryDirectory() as folder:
        file = f"{folder}/model.onnx"
        torch.onnx.export(model, (batches[0],), file, input_names=["data"], verbose=False)
        networks = runtimes.load(file, threads)
    print(runtimes.describe())

    def samples_per_second(network: runtimes.Network) -> float:
        for given in inputs[:WARM_UP_STEPS]:
            network(given)
        start = time.perf_counter()
        for given in inputs * workload.cpu_epochs:
            network(given)
        return workload.cpu_epochs * workload.samples / (time.perf_counter() - start)

    return [(name, partial(samples_per_second, network)) for name, network in networks.items()]
