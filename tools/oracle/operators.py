"""Runs each exported case in MXNet, and compares values, gradients and moving statistics."""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mxnet as mx
import numpy as np

# What MXNet cannot compute: a pattern for a case's title, and the reason.
LEFT_OUT = {
    r"^RNN.*(projection_size|_clip_|use_sequence_length)": "MXNet does this only with cuDNN",
    r"^SequenceReverse.*axis = 1": "MXNet reverses along axis 0 only",
    r"^(Convolution|Deconvolution).*NHWC": "MXNet has no channels-last convolution on the CPU",
    r'^Pooling.*"same"': 'MXNet fails on "same" pooling',
}
PREDICTION_ONLY = {
    r"^(_slice_assign|argmax_channel)": "MXNet has no gradient for it",
    r"^Dropout\(p = 1\)": "MXNet gives NaN when it drops everything",
    r'"selu"': "MXNet's gradient of selu is not the derivative",
    r"^SoftmaxActivation\(\) on c\(.*,.*,": "MXNet's gradient runs along the wrong axis",
}


def find_reason(reasons: dict[str, str], title: str) -> str | None:
    return next((reason for pattern, reason in reasons.items() if re.search(pattern, title)), None)


def tagged(arrays: dict[str, Any], tag: str) -> dict[str, Any]:
    return {key.split(":")[1]: value for key, value in arrays.items() if key.startswith(f"{tag}:")}


def compare(arrays: dict[str, Any], tag: str, theirs: dict[str, Any]) -> Iterator[str]:
    ours = tagged(arrays, tag)
    if ours.keys() != theirs.keys():
        yield f"{tag} has {sorted(ours)}, not {sorted(theirs)}"
        return
    for name in ours:
        a, b = ours[name].asnumpy(), theirs[name].asnumpy()
        if (a.shape, a.dtype) != (b.shape, b.dtype):
            yield f"{tag} {name} is {a.dtype} {a.shape}, not {b.dtype} {b.shape}"
        elif not np.allclose(a, b, rtol=1e-4, atol=1e-4):
            yield f"{tag} {name} differs by {np.abs(a - b).max():.1e}"


def numbered(outputs: list[Any]) -> dict[str, Any]:
    return {str(index): output for index, output in enumerate(outputs)}


def differences(prefix: Path, title: str) -> Iterator[str]:
    symbol = mx.sym.load(f"{prefix}.json")
    arrays = mx.nd.load(f"{prefix}.params")
    inputs = tagged(arrays, "input")
    arguments = {name: inputs[name] for name in symbol.list_arguments()}
    states = {name: inputs[name] for name in symbol.list_auxiliary_states()}
    heads = [] if find_reason(PREDICTION_ONLY, title) else list(tagged(arrays, "head").values())
    gradients = {name: mx.nd.zeros_like(value) for name, value in arguments.items()}
    requests = dict.fromkeys(arguments, "write" if heads else "null")
    # MXNet refuses to differentiate by indices, and wants lengths as integers.
    if title.startswith("Embedding"):
        requests["op_data"] = "null"
    if "op_length" in arguments:
        requests["op_length"] = "null"
        arguments["op_length"] = arguments["op_length"].astype("int32")
    wanted = {name: gradients[name] for name in gradients if requests[name] == "write"}
    executor = symbol.bind(mx.cpu(), arguments, wanted or None, requests, states)
    yield from compare(arrays, "predicted", numbered(executor.forward(is_train=False)))
    if heads:
        outputs = executor.forward(is_train=True)
        yield from compare(arrays, "trained", numbered(outputs))
        executor.backward([head.astype(y.dtype) for head, y in zip(heads, outputs, strict=True)])
        yield from compare(arrays, "gradient", gradients)
        yield from compare(arrays, "moved", states)


def main(exchange: Path) -> int:
    titles = json.loads((exchange / "cases.json").read_text(encoding="utf-8"))
    compared = failures = 0
    for index, title in enumerate(titles):
        if reason := find_reason(LEFT_OUT, title):
            print(f"Left out, as {reason}: {title}")
            continue
        if reason := find_reason(PREDICTION_ONLY, title):
            print(f"In prediction only, as {reason}: {title}")
        compared += 1
        try:
            problems = list(differences(exchange / f"case{index}", title))
        except mx.MXNetError as error:
            problems = [str(error).strip().splitlines()[-1]]
        if problems:
            failures += 1
            print(f"DIFFERS {title}: {'; '.join(problems)}", flush=True)
    print(f"{compared} cases, {failures} differ")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
