"""The recipe of mx.fit(base =) for images, in PyTorch. fine-tuning.R runs it.

Usage: fine_tuning.py MODEL TRAIN_FOLDER TEST_FOLDER IMAGE_SIZE SEED
Prints the test accuracy and the seconds of the frozen fit, and of the fine-tuned one.
"""

import copy
import math
import random
import sys
import time
from collections.abc import Callable
from pathlib import Path

import timm
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

BATCH = 32

Batches = Callable[[list[int]], Tensor]


def list_folder(folder: str) -> tuple[list[Path], Tensor]:
    files = sorted(Path(folder).glob("*/*.jpg"))
    return files, torch.tensor([int(file.parent.name) for file in files])


def random_crop(image: Image.Image, size: int) -> Image.Image:
    side = min(image.size) * math.sqrt(random.uniform(0.6, 1))
    stretch = (4 / 3) ** random.uniform(-0.5, 0.5)
    width, height = min(side * stretch, image.width), min(side / stretch, image.height)
    left, top = random.uniform(0, image.width - width), random.uniform(0, image.height - height)
    box = (left, top, left + width, top + height)
    return image.resize((size, size), Image.Resampling.BICUBIC, box)


def predict(network: nn.Module, batch: Batches, rows: list[int]) -> Tensor:
    network.eval()
    with torch.no_grad():
        return torch.cat([network(batch(rows[i : i + BATCH])) for i in range(0, len(rows), BATCH)])


def train(
    network: nn.Module,
    batch: Batches,
    plain_batch: Batches,
    labels: Tensor,
    rate: float,
    is_whole: bool,
) -> None:
    """Holds every tenth row out, and leaves the weights that suit those best."""
    held = list(range(9, len(labels), 10))
    rows = [row for row in range(len(labels)) if row % 10 != 9]
    batches = math.ceil(len(rows) / BATCH)
    wanted, least, most = (250, 3, 10) if is_whole else (1000, 10, 100)
    epochs = min(max(round(wanted / batches), least), most)
    steps = epochs * batches
    warmup = int((0.1 if is_whole else 0.05) * steps)

    def share(step: int) -> float:
        if step < warmup:
            return 0.05 + 0.95 * step / warmup
        return (1 + math.cos(math.pi * (step - warmup) / (steps - warmup))) / 2

    def scored() -> tuple[float, dict[str, Tensor]]:
        loss = cross_entropy(predict(network, plain_batch, held), labels[held])
        return float(loss), copy.deepcopy(network.state_dict())

    optimizer = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, share)
    # This also leaves BatchNorm with its stored statistics, which the recipe keeps.
    best = scored()
    for _ in range(epochs):
        order = random.sample(rows, len(rows)) * 2
        for first in range(0, len(rows), BATCH):
            chosen = order[first : first + BATCH]
            optimizer.zero_grad()
            cross_entropy(network(batch(chosen)), labels[chosen]).backward()
            if is_whole:
                nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimizer.step()
            schedule.step()
        best = min(best, scored(), key=lambda pair: pair[0])
    network.load_state_dict(best[1])


def train_head(features: Tensor, labels: Tensor) -> nn.Module:
    center = features.mean(0)
    scale = features.var(0, correction=0).mean().sqrt()
    standard = (features - center) / scale
    logs = (torch.bincount(labels) + 0.1).log()
    head = nn.Linear(len(center), len(logs))
    head.load_state_dict({"weight": torch.zeros_like(head.weight), "bias": logs - logs.max()})

    def batch(rows: list[int]) -> Tensor:
        return standard[rows]

    train(head, batch, batch, labels, 1 / len(center), is_whole=False)
    weight = head.weight / scale
    head.load_state_dict({"weight": weight, "bias": head.bias - weight @ center})
    return head


def main() -> None:
    name, train_folder, test_folder = sys.argv[1:4]
    size = int(sys.argv[4])
    random.seed(int(sys.argv[5]))
    body = timm.create_model(f"hf-hub:{name}", pretrained=True, num_classes=0)
    config = timm.data.resolve_model_data_config(body) | {"input_size": (3, size, size)}
    prepare = timm.data.create_transform(**config)
    normalise = timm.data.create_transform(**config | {"crop_pct": 1})
    files, labels = list_folder(train_folder)
    test_files, test_labels = list_folder(test_folder)

    def batches_of(files: list[Path], transform: Callable[[Image.Image], Tensor]) -> Batches:
        return lambda rows: torch.stack(
            [transform(Image.open(files[row]).convert("RGB")) for row in rows]
        )

    def report(kind: str, seconds: float) -> None:
        scores = predict(network, batches_of(test_files, prepare), list(range(len(test_files))))
        print(kind, float((scores.argmax(1) == test_labels).float().mean()), seconds)

    plain = batches_of(files, prepare)
    began = time.perf_counter()
    head = train_head(predict(body, plain, list(range(len(files)))), labels)
    network = nn.Sequential(body, head)
    frozen_seconds = time.perf_counter() - began
    report("frozen", frozen_seconds)

    began = time.perf_counter()
    cropped = batches_of(files, lambda image: normalise(random_crop(image, size)))
    train(network, cropped, plain, labels, 3e-4, is_whole=True)
    # A fit also computes its fitted values.
    predict(network, plain, list(range(len(files))))
    report("fine-tuned", frozen_seconds + time.perf_counter() - began)


if __name__ == "__main__":
    main()
