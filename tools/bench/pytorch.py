"""PyTorch's side: data already in tensors, fused optimizers, no shuffling, no metric."""

import sys
import time
from collections.abc import Callable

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


class Runner:
    """`mode` is "eager", "graphs" for training on a GPU, or "frozen" for prediction."""

    def __init__(self, workload: Workload, gpu: bool, mode: str, channels_last: bool) -> None:
        device = "cuda" if gpu else "cpu"
        self.workload = workload
        self.gpu = gpu
        self.model = workload.network().to(device)
        self.batches = draw_batches(workload, device)
        if channels_last:
            self.model.to(memory_format=torch.channels_last)
            self.batches = [(x.to(memory_format=torch.channels_last), y) for x, y in self.batches]
        self.step = self.prediction_step(mode) if workload.predicts else self.training_step(mode)
        for _ in range(WARM_UP_STEPS):
            self.step(*self.batches[0])

    def training_step(self, mode: str) -> Step:
        weights = self.model.parameters()
        optimizer = (
            torch.optim.Adam(weights, fused=True, capturable=mode == "graphs")
            if self.workload.uses_adam
            else torch.optim.SGD(weights, lr=0.01, momentum=0.9, fused=True)
        )

        def step(data: Tensor, label: Tensor) -> None:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(self.model(data), label).backward()
            optimizer.step()

        return CapturedStep(step, *self.batches[0]) if mode == "graphs" else step

    def prediction_step(self, mode: str) -> Step:
        model = self.model.eval()
        if mode == "frozen":
            # Folds BatchNorm into the weights, and packs them for oneDNN.
            model = torch.compile(model, options={"freezing": True})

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
    Runner(WORKLOADS[sys.argv[1]], False, "eager", channels_last=True).samples_per_second()
