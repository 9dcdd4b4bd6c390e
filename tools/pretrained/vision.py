"""Records what timm and transformers answer for photos, for vision.R to compare with.

Usage: vision.py FOLDER
"""

import json
import sys
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path

import timm
import torch
import transformers
from PIL import Image
from safetensors.torch import save_file

MODELS = [
    "timm/resnet18.a1_in1k",
    "timm/resnet50.a1_in1k",
    "google/vit-base-patch16-224",
    "facebook/dinov2-small",
]

Answers = dict[str, torch.Tensor]


def write_photos(folder: Path) -> list[Path]:
    """scikit-learn's two photos: as they are, upright, odd-sized, tiny, grey and progressive."""
    paths = []
    for name in ["china", "flower"]:
        photo = Image.open(str(files("sklearn.datasets.images") / f"{name}.jpg"))
        forms = {
            "whole": photo,
            "upright": photo.transpose(Image.Transpose.ROTATE_90),
            "odd": photo.crop((101, 30, 434, 331)).resize((1001, 903)),
            "tiny": photo.resize((61, 47)),
            "grey": photo.convert("L"),
        }
        for form, image in forms.items():
            paths.append(folder / f"{name}-{form}.jpg")
            image.save(paths[-1], quality=90, progressive=form == "odd")
    return paths


def timm_answers(model: torch.nn.Module, pixels: torch.Tensor) -> Answers:
    maps = model.forward_features(pixels)
    answers = {"pixels": pixels, "features": model.forward_head(maps, pre_logits=True)}
    if model.num_classes > 0:
        answers["scores"] = model.forward_head(maps)
    return answers


def transformers_answers(model: torch.nn.Module, pixels: torch.Tensor) -> Answers:
    # DINOv2 fits its positions to the image by itself, and ViT on request.
    options = {"interpolate_pos_encoding": True} if model.config.model_type == "vit" else {}
    if not hasattr(model, "classifier"):
        return {"pixels": pixels, "features": model(pixels, **options).last_hidden_state[:, 0]}
    seen: list[torch.Tensor] = []
    model.classifier.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    scores = model(pixels, **options).logits
    return {"pixels": pixels, "features": seen[0], "scores": scores}


def answers_of(name: str, photos: list[Image.Image]) -> Answers:
    """For a name on the hub or a folder, with the preprocessing that its files describe."""
    prepare: Callable[[Image.Image], torch.Tensor]
    is_folder = Path(name).is_dir()
    if "resne" in Path(name).name:
        model = timm.create_model(
            ("local-dir:" if is_folder else "hf-hub:") + name, pretrained=True
        )
        prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        return timm_answers(model.eval(), torch.stack([prepare(photo) for photo in photos]))
    architecture = transformers.AutoConfig.from_pretrained(name).architectures[0]
    model = getattr(transformers, architecture).from_pretrained(name, dtype=torch.float32)
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    return transformers_answers(model.eval(), processor(photos, return_tensors="pt").pixel_values)


def save_answers(answers: Answers, path: Path) -> None:
    save_file({key: value.contiguous().clone() for key, value in answers.items()}, path)


def write_resnet_shapes(path: Path) -> None:
    """The tensors of every ResNet that timm has, without the cost of their values."""
    shapes = {}
    for name in timm.list_models(module="resnet"):
        with torch.device("meta"):
            tensors = timm.create_model(name).state_dict()
        shapes[name] = {key: list(value.shape) for key, value in tensors.items() if value.dim() > 0}
    path.write_text(json.dumps(shapes))


def main() -> None:
    torch.set_grad_enabled(False)
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    paths = write_photos(folder)
    photos = [Image.open(path).convert("RGB") for path in paths]
    for number, name in enumerate(MODELS, 1):
        save_answers(answers_of(name, photos), folder / f"answers-{number}.safetensors")
    cases = {"models": MODELS, "photos": [path.name for path in paths]}
    (folder / "vision.json").write_text(json.dumps(cases))
    write_resnet_shapes(folder / "resnets.json")


if __name__ == "__main__":
    main()
