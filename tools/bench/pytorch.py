"""PyTorch's side: data already in tensors, fused optimizers, no shuffling, no metric."""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from workloads import WORKLOADS, Workload

Step = Callable[[Tensor, Tensor], None]
WARM_UP_STEPS = 3


def configure(threads: int, tf32: bool) -> None:
    torch.set_flush_denormal(True)
    torch.set_num_threads(threads)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = tf32
    torch.backends.cuda.matmul.allow_tf32 = tf32


class CapturedStep:
    """The same step as a CUDA graph."""

    def __init__(self, step: Step, data: Tensor, label: Tensor) -> None:
        # The graph has only the addresses of the optimizer's state, which the step keeps alive.
        self.step = step
        self.data, self.label = data.clone(), label.clone()
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(WARM_UP_STEPS):
                step(self.data, self.label)
        torch.cuda.current_stream().wait_stream(side)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            step(self.data, self.label)

    def __call__(self, data: Tensor, label: Tensor) -> None:
        self.data.copy_(data)
        self.label.copy_(label)
        self.graph.replay()


def draw_batches(workload: Workload, device: str) -> list[tuple[Tensor, Tensor]]:
    shape = (workload.samples, *workload.shape)
    data = torch.randint(workload.vocabulary, shape) if workload.vocabulary else torch.rand(shape)
    label = torch.randint(workload.classes, shape if workload.labels_steps else shape[:1])
    parts = (tensor.to(device).split(workload.batch) for tensor in (data, label))
    return [(x, y.flatten()) for x, y in zip(*parts, strict=True)]


@dataclass(frozen=True)
class Mode:
    """One of the ways in which PyTorch can run a network."""

    channels_last: bool
    compiled: bool = False
    # Whether a step on a GPU is replayed as a CUDA graph.
    graphed: bool = False

    def name(self) -> str:
        return ("torch.compile" if self.compiled else "PyTorch") + ", graphed" * self.graphed


def modes(workload: Workload, gpu: bool) -> list[Mode]:
    is_image = len(workload.shape) == 3
    eager = [Mode(channels_last=last) for last in sorted({False, is_image})]
    # The compiler makes convolutions channels-last itself.
    plain = [*eager, Mode(is_image, compiled=True)]
    return plain + [replace(mode, graphed=True) for mode in plain if gpu]


class Runner:
    def __init__(self, workload: Workload, gpu: bool, mode: Mode, bfloat16: bool = False) -> None:
        device = "cuda" if gpu else "cpu"
        self.workload = workload
        self.gpu = gpu
        self.model = workload.network().to(device)
        self.batches = draw_batches(workload, device)
        self.bfloat16 = bfloat16
        if mode.channels_last:
            self.model.to(memory_format=torch.channels_last)
            self.batches = [(x.to(memory_format=torch.channels_last), y) for x, y in self.batches]
        self.step = self.prediction_step(mode) if workload.predicts else self.training_step(mode)
        for _ in range(WARM_UP_STEPS):
            self.step(*self.batches[0])

    def training_step(self, mode: Mode) -> Step:
        weights = self.model.parameters()
        optimizer = (
            torch.optim.Adam(weights, fused=True, capturable=mode.graphed)
            if self.workload.uses_adam
            else torch.optim.SGD(weights, lr=0.01, momentum=0.9, fused=True)
        )

        def plain_loss(data: Tensor, label: Tensor) -> Tensor:
            return torch.nn.functional.cross_entropy(self.model(data), label)

        def mixed_loss(data: Tensor, label: Tensor) -> Tensor:
            # Casts that autocast has cached would go stale in a CUDA graph.
            with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
                return plain_loss(data, label)

        # Entering even a disabled autocast takes a noticeable part of a small network's step.
        loss = mixed_loss if self.bfloat16 else plain_loss
        if mode.compiled:
            loss = torch.compile(loss, dynamic=False)

        def step(data: Tensor, label: Tensor) -> None:
            optimizer.zero_grad()
            loss(data, label).backward()
            optimizer.step()

        return CapturedStep(step, *self.batches[0]) if mode.graphed else step

    def prediction_step(self, mode: Mode) -> Step:
        model = self.model.eval()
        if mode.compiled:
            # Folds BatchNorm into the weights, and packs them for oneDNN.
            model = torch.compile(model, dynamic=False, options={"freezing": True})

        def step(data: Tensor, _label: Tensor) -> None:
            with torch.inference_mode():
                model(data).softmax(1)

        return step

    def weights(self) -> int:
        return sum(parameter.numel() for parameter in self.model.parameters())

    def clock(self) -> float:
        if self.gpu:
            torch.cuda.synchronize()
        return time.perf_counter()

    def samples_per_second(self) -> float:
        epochs = self.workload.epochs(self.gpu)
        start = self.clock()
        for _ in range(epochs):
            for data, label in self.batches:
                self.step(data, label)
        return epochs * self.workload.samples / (self.clock() - start)


def describe(gpu: bool) -> str:
    return f"PyTorch {torch.__version__} on {torch.cuda.get_device_name() if gpu else 'the CPU'}"


if __name__ == "__main__":
    # A process with nothing else in it, whose memory is measured: pytorch.py WORKLOAD THREADS
    configure(int(sys.argv[2]), tf32=False)
    Runner(WORKLOADS[sys.argv[1]], False, Mode(channels_last=True)).samples_per_second()
