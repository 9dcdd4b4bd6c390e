"""Exports PyTorch's networks to ONNX, and records ONNX Runtime's answers for exports.R.

Usage: exports.py FOLDER. Each model gets a folder with model.onnx and one file for each case, which
holds the arrays "in:NAME" and "out:NAME". Folders that are complete are left alone.
"""

import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
import timm
import torch
import torchvision
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from safetensors.numpy import save_file
from torch import Tensor, nn
from transformers import AutoTokenizer

Arrays = dict[str, NDArray[np.generic]]


def double_convolution(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1),
        nn.BatchNorm2d(outputs),
        nn.ReLU(),
        nn.Conv2d(outputs, outputs, 3, padding=1),
        nn.GroupNorm(4, outputs),
        nn.ReLU(),
    )


def joined(skip: Tensor, x: Tensor) -> Tensor:
    """Pooling drops the last row of an odd image, which padding restores."""
    rows, columns = skip.shape[2] - x.shape[2], skip.shape[3] - x.shape[3]
    x = nn.functional.pad(x, [columns // 2, columns - columns // 2, rows // 2, rows - rows // 2])
    return torch.cat([skip, x], dim=1)


class UNet(nn.Module):
    """It goes up by each of the three usual means."""

    def __init__(self) -> None:
        super().__init__()
        widths = [(3, 16), (16, 32), (32, 64), (64, 64)]
        self.down = nn.ModuleList(double_convolution(*pair) for pair in widths)
        self.up = nn.ModuleList(
            double_convolution(*pair) for pair in [(128, 32), (64, 16), (32, 16)]
        )
        self.enlarge = nn.ModuleList(
            [
                nn.ConvTranspose2d(64, 64, 2, stride=2),
                nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True),
                nn.Upsample(scale_factor=2),
            ]
        )
        self.head = nn.Conv2d(16, 3, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for block in self.down:
            x = block(nn.functional.max_pool2d(x, 2) if skips else x)
            skips.append(x)
        for enlarge, block, skip in zip(self.enlarge, self.up, skips[-2::-1], strict=True):
            x = block(joined(skip, enlarge(x)))
        scores: Tensor = self.head(x)
        return scores


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(1000, 32)
        self.lstm = nn.LSTM(32, 64, num_layers=2, bidirectional=True, batch_first=True)
        self.head = nn.Linear(256, 5)

    def forward(self, x: Tensor) -> Tensor:
        steps, (last, _) = self.lstm(self.embedding(x))
        scores: Tensor = self.head(torch.cat([steps[:, -1], last[-2], last[-1]], dim=1))
        return scores


def torchvision_vit() -> nn.Module:
    model: nn.Module = torchvision.models.VisionTransformer(224, 16, 4, 3, 192, 768)
    nn.init.normal_(model.get_parameter("heads.head.weight"), std=0.1)
    return model


@dataclass
class Network:
    make: Callable[[], nn.Module]
    # The first is that of the example. The others differ from it along the free axes.
    shapes: list[tuple[int, ...]]

    def draw(self, shape: tuple[int, ...]) -> Tensor:
        return torch.randint(1000, shape) if len(shape) == 2 else torch.randn(shape)


PHOTOS: list[tuple[int, ...]] = [(2, 3, 224, 224), (3, 3, 224, 224)]
NETWORKS = {
    "resnet50": Network(torchvision.models.resnet50, [*PHOTOS, (1, 3, 160, 192)]),
    "mobilenet_v2": Network(torchvision.models.mobilenet_v2, [*PHOTOS, (1, 3, 160, 192)]),
    "vit_timm": Network(lambda: timm.create_model("vit_tiny_patch16_224"), PHOTOS),
    "vit_torchvision": Network(torchvision_vit, PHOTOS),
    "unet": Network(UNet, [(2, 3, 70, 86), (3, 3, 64, 96), (1, 3, 101, 75)]),
    "lstm": Network(Classifier, [(2, 12), (5, 40), (1, 1)]),
}


def with_statistics(network: Network) -> nn.Module:
    """Random weights, with BatchNorm's statistics from a batch, so that scores are of order 1."""
    torch.manual_seed(1)
    model = network.make()
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        model(network.draw(network.shapes[0]))
    return model.eval()


def record(folder: Path, cases: list[Arrays], one_by_one: bool = False) -> None:
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    names = [output.name for output in session.get_outputs()]
    for number, inputs in enumerate(cases):
        count = len(next(iter(inputs.values())))
        batches = [slice(i, i + 1) for i in range(count)] if one_by_one else [slice(None)]
        runs = [session.run(names, {k: v[rows] for k, v in inputs.items()}) for rows in batches]
        arrays = {f"in:{name}": value for name, value in inputs.items()}
        for name, parts in zip(names, zip(*runs, strict=True), strict=True):
            arrays[f"out:{name}"] = np.concatenate(parts)
        save_file(arrays, folder / f"case{number}.safetensors")
    (folder / "complete").touch()


def export(network: Network, folder: Path, dynamo: bool, is_free: bool) -> None:
    shapes = network.shapes
    free = [axis for axis, extents in enumerate(zip(*shapes, strict=True)) if len(set(extents)) > 1]
    if not is_free:
        shapes = [(1, *shapes[0][1:]), (3, *shapes[0][1:])]
    torch.onnx.export(
        with_statistics(network),
        (network.draw(shapes[0]),),
        folder / "model.onnx",
        input_names=["x"],
        output_names=["y"],
        dynamo=dynamo,
        dynamic_shapes=(dict.fromkeys(free, torch.export.Dim.DYNAMIC),)
        if is_free and dynamo
        else None,
        dynamic_axes={"x": {axis: f"n{axis}" for axis in free}} if is_free and not dynamo else None,
        verbose=False,
    )
    record(folder, [{"x": network.draw(shape).numpy()} for shape in shapes], not is_free)


def minilm(folder: Path) -> None:
    name = "Xenova/all-MiniLM-L6-v2"
    shutil.copyfile(hf_hub_download(name, "onnx/model.onnx"), folder / "model.onnx")
    tokenizer = AutoTokenizer.from_pretrained(name)
    texts = [
        "A cat sits outside.",
        "Shares fell sharply after the bank's warning on Tuesday.",
        "No",
    ]
    batches = [texts, [" ".join(texts * 8)]]
    record(folder, [dict(tokenizer(batch, padding=True, return_tensors="np")) for batch in batches])


def is_wanted(folder: Path) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    return not (folder / "complete").exists()


def main(root: Path) -> None:
    if is_wanted(root / "minilm"):
        minilm(root / "minilm")
    for dynamo, exporter in [(False, "torchscript"), (True, "dynamo")]:
        for name, network in NETWORKS.items():
            for is_free, dims in [(True, "free"), (False, "fixed")]:
                folder = root / f"{name}-{exporter}-{dims}"
                if is_wanted(folder):
                    export(network, folder, dynamo, is_free)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
