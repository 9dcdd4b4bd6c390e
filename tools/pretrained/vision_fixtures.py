"""Writes the tests' tiny vision models, with random weights, and the peers' answers for them.

Usage, from the repository's root: vision_fixtures.py
"""

import json
from pathlib import Path
from typing import Any

import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import save_file
from vision import answers_of, save_answers

ROOT = Path("tests/testthat/pretrained")


def write_photo() -> Image.Image:
    """Noise and a slope, in colours that differ, so that a flip or a swap of channels shows."""
    noise = 120 * torch.rand(45, 61, 3) * torch.tensor([1.0, 0.6, 0.3])
    pixels = noise + torch.arange(61).view(1, -1, 1) + 1.5 * torch.arange(45).view(-1, 1, 1)
    photo = Image.fromarray(pixels.to(torch.uint8).numpy())
    photo.save(ROOT / "photo.png")
    return photo


def randomise(model: torch.nn.Module) -> None:
    """Initial weights have zeros and ones, which would hide whole branches."""
    for name, value in model.state_dict().items():
        if not value.is_floating_point():
            continue
        if value.dim() == 1 and not name.endswith(("bias", "running_mean")):
            value.uniform_(0.5, 1.5)
        elif value.dim() in (2, 4):
            value.normal_(0, value[0].numel() ** -0.5)
        else:
            value.normal_(0, 0.3)


def write_resnet(name: str, architecture: str, channels: list[int], **changes: Any) -> None:  # noqa: ANN401
    model_args = {"layers": [1, 2, 1, 1], "channels": channels}
    model = timm.create_model(architecture, num_classes=3, **model_args)
    randomise(model)
    published = {
        "input_size": [3, 37, 37],
        "interpolation": "bicubic",
        "crop_pct": 0.9,
        "mean": [0.485, 0.456, 0.406],
        "std": [0.229, 0.224, 0.225],
    }
    config = {
        "architecture": architecture,
        "num_classes": 3,
        "label_names": ["cat", "dog", "émeu"],
        "model_args": model_args,
        "pretrained_cfg": published | changes,
    }
    (ROOT / name).mkdir(exist_ok=True)
    (ROOT / name / "config.json").write_text(json.dumps(config, indent=1) + "\n")
    save_file(model.half().state_dict(), ROOT / name / "model.safetensors")


def write_transformer(name: str, model: torch.nn.Module, processor: Any, shard: str) -> None:  # noqa: ANN401
    randomise(model)
    model.bfloat16().save_pretrained(ROOT / name, max_shard_size=shard)
    processor.save_pretrained(ROOT / name)


def write_models() -> None:
    write_resnet("resnet", "resnet18", [8, 8, 8, 16])
    write_resnet(
        "seresnext", "seresnext26t_32x4d", [16] * 4, crop_mode="squash", interpolation="bilinear"
    )
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "patch_size": 4}
    labels = {0: "cat", 1: "dog", 2: "cat"}
    vit = transformers.ViTConfig(
        **sizes, image_size=16, intermediate_size=24, id2label=labels, hidden_dropout_prob=0.1
    )
    squash = transformers.ViTImageProcessor(size={"height": 16, "width": 16})
    write_transformer("vit", transformers.ViTForImageClassification(vit), squash, "4KB")
    crop = transformers.BitImageProcessor(size={"shortest_edge": 15}, crop_size=12)
    dinov2 = transformers.Dinov2Config(**sizes, image_size=28, mlp_ratio=2, qkv_bias=False)
    write_transformer("dinov2", transformers.Dinov2Model(dinov2), crop, "1MB")
    dinov2 = transformers.Dinov2Config(
        **sizes, image_size=8, mlp_ratio=1, num_labels=3, problem_type="multi_label_classification"
    )
    write_transformer("dinov2-head", transformers.Dinov2ForImageClassification(dinov2), crop, "1MB")


def write_types() -> None:
    values = torch.tensor([[0, 1, 2], [3, 100, 127]])
    names = ["float32", "float64", "float16", "bfloat16", "uint8", "int8", "int32", "int64", "bool"]
    tensors = {name: values.to(getattr(torch, name)).clone() for name in names}
    tensors |= {"scalar": torch.tensor(2.5), "empty": torch.zeros(0, 2), 'é "q"': torch.ones(1)}
    save_file(tensors, ROOT / "types.safetensors", metadata={"note": "skipped"})


def main() -> None:
    torch.set_grad_enabled(False)
    torch.manual_seed(1)
    ROOT.mkdir(exist_ok=True)
    photo = write_photo()
    write_models()
    write_types()
    for name in ["resnet", "seresnext", "vit", "dinov2", "dinov2-head"]:
        save_answers(answers_of(str(ROOT / name), [photo]), ROOT / f"{name}-answers.safetensors")


if __name__ == "__main__":
    main()
