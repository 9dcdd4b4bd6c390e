"""PyTorch's side: data already in tensors on the device, fused SGD, no shuffling, no metric."""

import time
from collections.abc import Callable

import torch
from torch import Tensor
from workloads import Workload

Step = Callable[[Tensor, Tensor], None]
WARM_UP_STEPS = 3


def configure(threads: int, tf32: bool) -> None:
    torch.set_flush_denormal(True)
    torch.set_num_threads(threads)
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = tf32
    torch.backends.cuda.matmul.allow_tf32 = tf32


def capture(step: Step, data: Tensor, label: Tensor) -> Step:
    """The same step as a CUDA graph."""
    data, label = data.clone(), label.clone()
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(WARM_UP_STEPS):
            step(data, label)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step(data, label)

    def replay(next_data: Tensor, next_label: Tensor) -> None:
        data.copy_(next_data)
        label.copy_(next_label)
        graph.replay()

    return replay


class Trainer:
    def __init__(self, workload: Workload, gpu: bool, channels_last: bool, graphs: bool) -> None:
        device = "cuda" if gpu else "cpu"
        self.workload = workload
        self.gpu = gpu
        self.model = workload.network().to(device)
        shape = (workload.samples, *workload.shape)
        if workload.is_text:
            data, label = torch.randint(workload.classes, (2, *shape), device=device)
        else:
            data = torch.rand(shape, device=device)
            label = torch.randint(workload.classes, (workload.samples,), device=device)
        if channels_last:
            self.model.to(memory_format=torch.channels_last)
            data = data.to(memory_format=torch.channels_last)
        self.batches = list(
            zip(data.split(workload.batch), label.split(workload.batch), strict=True)
        )
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.01, momentum=0.9, fused=True)
        self.step = capture(self.eager_step, *self.batches[0]) if graphs else self.eager_step
        for _ in range(WARM_UP_STEPS):
            self.step(*self.batches[0])

    def eager_step(self, data: Tensor, label: Tensor) -> None:
        self.optimizer.zero_grad()
        torch.nn.functional.cross_entropy(self.model(data), label.flatten()).backward()
        self.optimizer.step()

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
