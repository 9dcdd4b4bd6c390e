"""The benchmark's networks in PyTorch. networks.R has the same ones for mxnet."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor, nn


def tabular() -> nn.Module:
    return nn.Sequential(nn.Linear(60, 32), nn.Tanh(), nn.Linear(32, 2))


def mlp() -> nn.Module:
    return nn.Sequential(
        nn.Linear(784, 128), nn.ReLU(True), nn.Linear(128, 64), nn.ReLU(True), nn.Linear(64, 10)
    )


def lenet() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 20, 5), nn.Tanh(), nn.MaxPool2d(2)),
        *(nn.Conv2d(20, 50, 5), nn.Tanh(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(800, 500), nn.Tanh(), nn.Linear(500, 10)),
    )


def conv_norm(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    """Projects its input wherever the body changes the shape."""

    def __init__(self, inputs: int, outputs: int, stride: int, *body: nn.Module) -> None:
        super().__init__()
        self.body = nn.Sequential(*body)
        self.shortcut = (
            nn.Identity() if inputs == outputs else conv_norm(inputs, outputs, 1, stride)
        )

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.body(x).add_(self.shortcut(x)).relu_()
        return y


def basic_block(inputs: int, outputs: int, stride: int) -> nn.Module:
    body = conv_norm(inputs, outputs, 3, stride), nn.ReLU(True), conv_norm(outputs, outputs, 3)
    return Residual(inputs, outputs, stride, *body)


def bottleneck(inputs: int, outputs: int, stride: int) -> nn.Module:
    inner = outputs // 4
    body = (
        *(conv_norm(inputs, inner, 1), nn.ReLU(True)),
        *(conv_norm(inner, inner, 3, stride), nn.ReLU(True)),
        conv_norm(inner, outputs, 1),
    )
    return Residual(inputs, outputs, stride, *body)


def residual_stages(
    block: Callable[[int, int, int], nn.Module], channels: int, depths: dict[int, int], classes: int
) -> nn.Module:
    """`depths` maps each stage's width to its number of blocks."""
    blocks = []
    for stage, (width, depth) in enumerate(depths.items()):
        for index in range(depth):
            blocks.append(block(channels, width, 2 if stage > 0 and index == 0 else 1))
            channels = width
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, classes)
    return nn.Sequential(*blocks, *head)


def resnet20() -> nn.Module:
    stages = residual_stages(basic_block, 16, {16: 3, 32: 3, 64: 3}, 10)
    return nn.Sequential(conv_norm(3, 16, 3), nn.ReLU(True), stages)


def resnet50() -> nn.Module:
    stages = residual_stages(bottleneck, 64, {256: 3, 512: 4, 1024: 6, 2048: 3}, 1000)
    return nn.Sequential(conv_norm(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1), stages)


class Lstm(nn.Module):
    """From symbols [batch, steps] to a row of scores for each of them."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(65, 64)
        self.layers = nn.LSTM(64, 256, num_layers=2)
        self.decode = nn.Linear(256, 65)

    def forward(self, x: Tensor) -> Tensor:
        scores: Tensor = self.decode(self.layers(self.embed(x.t()))[0])
        return scores.transpose(0, 1).flatten(0, 1)


@dataclass(frozen=True)
class Workload:
    """Epochs are chosen so that a run takes a second or two. With none, it is not run there."""

    network: Callable[[], nn.Module]
    shape: tuple[int, ...]
    classes: int
    batch: int
    samples: int
    cpu_epochs: int
    gpu_epochs: int
    # Whether a sample is a sequence of classes, with a label at each step.
    is_text: bool = False

    def epochs(self, gpu: bool) -> int:
        return self.gpu_epochs if gpu else self.cpu_epochs


WORKLOADS = {
    "tabular": Workload(tabular, (60,), 2, 16, samples=3200, cpu_epochs=40, gpu_epochs=25),
    "mlp": Workload(mlp, (784,), 10, 100, samples=10000, cpu_epochs=15, gpu_epochs=50),
    "lenet": Workload(lenet, (1, 28, 28), 10, 100, samples=3000, cpu_epochs=3, gpu_epochs=100),
    "resnet20": Workload(resnet20, (3, 32, 32), 10, 128, samples=640, cpu_epochs=2, gpu_epochs=80),
    "lstm": Workload(Lstm, (32,), 65, 32, samples=640, cpu_epochs=3, gpu_epochs=50, is_text=True),
    "resnet50": Workload(
        resnet50, (3, 224, 224), 1000, 128, samples=256, cpu_epochs=0, gpu_epochs=30
    ),
}
