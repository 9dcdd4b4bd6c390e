"""The benchmark's networks in PyTorch. networks.R has the same ones for mxnet."""

from collections.abc import Callable

import torch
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


def conv_norm(
    inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1
) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


def head(channels: int, classes: int) -> nn.Module:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, classes))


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
    return nn.Sequential(*blocks, head(channels, classes))


def resnet20() -> nn.Module:
    stages = residual_stages(basic_block, 16, {16: 3, 32: 3, 64: 3}, 10)
    return nn.Sequential(conv_norm(3, 16, 3), nn.ReLU(True), stages)


def imagenet(block: Callable[[int, int, int], nn.Module], depths: dict[int, int]) -> nn.Module:
    stages = residual_stages(block, 64, depths, 1000)
    return nn.Sequential(conv_norm(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1), stages)


def resnet18() -> nn.Module:
    return imagenet(basic_block, {64: 2, 128: 2, 256: 2, 512: 2})


def resnet50() -> nn.Module:
    return imagenet(bottleneck, {256: 3, 512: 4, 1024: 6, 2048: 3})


def odd() -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(3, 13, 3, padding=1), nn.ReLU(True)),
        *(nn.Conv2d(13, 27, 3, padding=1), nn.ReLU(True), nn.MaxPool2d(2)),
        *(nn.Conv2d(27, 41, 5, padding=2), nn.ReLU(True), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(41 * 6 * 7, 7)),
    )


def depthwise() -> nn.Module:
    layers = [conv_norm(3, 32, 3), nn.ReLU(True)]
    for inputs, outputs, stride in (32, 64, 1), (64, 128, 2), (128, 128, 1), (128, 256, 2):
        layers += [conv_norm(inputs, inputs, 3, stride, groups=inputs), nn.ReLU(True)]
        layers += [conv_norm(inputs, outputs, 1), nn.ReLU(True)]
    return nn.Sequential(*layers, head(256, 10))


def deconv() -> nn.Module:
    layers = []
    for inputs, outputs in (256, 128), (128, 64), (64, 16):
        layers += [nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False), nn.ReLU(True)]
    return nn.Sequential(*layers, head(16, 10))


def wide() -> nn.Module:
    return nn.Sequential(
        *(nn.Linear(1024, 2048), nn.ReLU(True), nn.Linear(2048, 2048), nn.ReLU(True)),
        nn.Linear(2048, 10),
    )


def embedding() -> nn.Module:
    return nn.Sequential(
        nn.Embedding(200_000, 64),
        nn.Flatten(),
        nn.Linear(1280, 128),
        nn.ReLU(True),
        nn.Linear(128, 2),
    )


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


class TransformerLayer(nn.Module):
    """Pre-norm and causal, with one product for the queries, keys and values."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.prepare = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.project = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )

    def forward(self, x: Tensor) -> Tensor:
        query, key, value = self.prepare(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        heads = nn.functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        x = x + self.project(heads.transpose(1, 2).flatten(2))
        y: Tensor = x + self.feed_forward(x)
        return y


class Gpt(nn.Module):
    """From symbols [batch, steps] to a row of scores for each of them."""

    def __init__(self) -> None:
        super().__init__()
        self.embed = nn.Embedding(256, 256)
        self.positions = nn.Parameter(torch.zeros(256, 256))
        self.layers = nn.Sequential(*(TransformerLayer(256, 4) for _ in range(4)))
        self.decode = nn.Sequential(nn.LayerNorm(256), nn.Linear(256, 256))

    def forward(self, x: Tensor) -> Tensor:
        scores: Tensor = self.decode(self.layers(self.embed(x) + self.positions))
        return scores.flatten(0, 1)
