"""Checks the files that save.R exported, and runs them in ONNX Runtime.

Usage: save.py FOLDER. It fails if a file is invalid or gives another answer than R did. Only the
cases of single operators may be refused, or have a fixed batch.
"""

import base64
import io
import json
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

Arrays = dict[str, Any]

# Of each output's largest value, or of 1 if that is more.
TOLERANCE = 1e-4


def read_tensors(path: Path) -> Arrays:
    graph = onnx.GraphProto.FromString(path.read_bytes())
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}


def difference(actual: Any, expected: Any) -> float:  # noqa: ANN401
    if actual.shape != expected.shape:
        return float("inf")
    if expected.dtype == object:
        return 0 if np.array_equal(actual, expected) else float("inf")
    actual = actual.astype(np.float64)
    is_finite = np.isfinite(expected)
    if not np.array_equal(actual[~is_finite], expected[~is_finite], equal_nan=True):
        return float("inf")
    errors = np.nan_to_num(np.abs(actual[is_finite] - expected[is_finite]), nan=np.inf)
    return float(errors.max(initial=0) / np.abs(expected[is_finite]).max(initial=1))


def prepare_photo(encoded: str, recipe: dict[str, Any]) -> Any:  # noqa: ANN401
    from PIL import Image

    image = Image.open(io.BytesIO(base64.b64decode(encoded))).convert(recipe["colours"])
    resize, crop = recipe["resize"], recipe["crop"]
    if "shorter_side" in resize:
        size = [int(resize["shorter_side"] * side / min(image.size)) for side in image.size]
    else:
        size = [resize["width"], resize["height"]]
    image = image.resize((size[0], size[1]), Image.Resampling[recipe["filter"].upper()])
    halve = round if recipe["crop_offset"] == "round" else int
    left, top = halve((size[0] - crop["width"]) / 2), halve((size[1] - crop["height"]) / 2)
    return np.asarray(image.crop((left, top, left + crop["width"], top + crop["height"])))


def prepare(sources: list[str], recipe: dict[str, Any]) -> Arrays:
    """What a user who has only the file's metadata would feed it."""
    if recipe["input"] == "image":
        return {"image": np.stack([prepare_photo(source, recipe) for source in sources])}
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_pretrained(recipe["tokenizer"])
    tokenizer.enable_truncation(recipe["max_length"])
    tokenizer.enable_padding(pad_id=recipe["pad_id"])
    texts = tokenizer.encode_batch([recipe["prompt"] + source for source in sources])
    return {
        "input_ids": np.array([text.ids for text in texts]),
        "attention_mask": np.array([text.attention_mask for text in texts]),
    }


def check_prepared(theirs: Arrays, ours: Arrays) -> None:
    """Pillow may round a few of a photo's levels the other way."""
    for name, values in theirs.items():
        errors = np.abs(values - ours[name])
        if errors.max() > (name == "image") or errors.mean() > 1e-3:
            raise ValueError(f"The file's metadata gives another {name} than R made.")


def check(folder: Path, case: dict[str, Any]) -> tuple[str, float]:
    """What became of the case, and its largest difference."""
    if "refusal" in case:
        return "refused", 0
    model = onnx.load(folder / "model.onnx")
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)
    types = {
        port.name: onnx.helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
        for port in model.graph.input
    }
    # An output that has the name of an input gets a number.
    names = [port.name.removesuffix("_1") for port in session.get_outputs()]
    is_free = session.get_inputs()[0].shape[0] == "batch"
    worst = 0.0
    for run in range(1, case["runs"] + 1 if is_free else 2):
        inputs = read_tensors(folder / f"inputs{run}.pb")
        if run == 1 and case.get("sources"):
            recipe = json.loads(session.get_modelmeta().custom_metadata_map["preprocessing"])
            check_prepared(prepare(case["sources"], recipe), inputs)
        results = session.run(None, {name: inputs[name].astype(types[name]) for name in types})
        outputs = dict(zip(names, results, strict=True))
        for name, expected in read_tensors(folder / f"outputs{run}.pb").items():
            worst = max(worst, difference(outputs[name], expected))
    return "WRONG" if worst > TOLERANCE else "agree" if is_free else "agree at a fixed batch", worst


def main() -> int:
    counts: dict[str, Counter[str]] = {}
    failures = 0
    for folder in sorted(Path(sys.argv[1]).iterdir()):
        case = json.loads((folder / "case.json").read_text())
        try:
            outcome, worst = check(folder, case)
            detail = case.get("refusal", f"{worst:.1e}").split("\n")[-1]
        except Exception as error:
            outcome, detail = "FAILED", repr(error)[:300]
        counts.setdefault(case["group"], Counter())[outcome] += 1
        is_operator = case["group"] == "operators"
        failures += outcome.isupper() if is_operator else outcome != "agree"
        if outcome != "agree" or not is_operator:
            print(f"{outcome}: {case['title']}: {detail}", flush=True)
    for group, outcomes in counts.items():
        print(f"{group}: " + ", ".join(f"{count} {name}" for name, count in outcomes.items()))
    return int(failures > 0 or not counts)


if __name__ == "__main__":
    sys.exit(main())
