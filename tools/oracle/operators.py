"""Runs each exported case in MXNet, and compares values, gradients and moving statistics."""

import json
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mxnet as mx
import numpy as np

# Cases that MXNet cannot run, or gets wrong: a pattern for the title, and the reason.
EXCUSES: dict[str, str] = {}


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


def differences(prefix: Path) -> Iterator[str]:
    symbol = mx.sym.load(f"{prefix}.json")
    arrays = mx.nd.load(f"{prefix}.params")
    inputs = tagged(arrays, "input")
    arguments = {name: inputs[name] for name in symbol.list_arguments()}
    states = {name: inputs[name] for name in symbol.list_auxiliary_states()}
    heads = list(tagged(arrays, "head").values())
    gradients = {name: mx.nd.zeros_like(value) for name, value in arguments.items()}
    executor = symbol.bind(mx.cpu(), arguments, gradients if heads else None, aux_states=states)
    yield from compare(arrays, "predicted", numbered(executor.forward(is_train=False)))
    if heads:
        outputs = executor.forward(is_train=True)
        yield from compare(arrays, "trained", numbered(outputs))
        executor.backward([head.astype(y.dtype) for head, y in zip(heads, outputs, strict=True)])
        yield from compare(arrays, "gradient", gradients)
        yield from compare(arrays, "moved", states)


def main(exchange: Path) -> int:
    titles = json.loads((exchange / "cases.json").read_text(encoding="utf-8"))
    excused: Counter[str] = Counter()
    failures = 0
    for index, title in enumerate(titles):
        if reason := next((why for key, why in EXCUSES.items() if re.search(key, title)), None):
            excused[reason] += 1
            continue
        try:
            problems = list(differences(exchange / f"case{index}"))
        except mx.MXNetError as error:
            problems = [str(error).strip().splitlines()[-1]]
        if problems:
            failures += 1
            print(f"{title}: {'; '.join(problems)}", flush=True)
    for reason, count in excused.items():
        print(f"{count} left out: {reason}")
    print(f"{len(titles) - excused.total()} cases, {failures} differ")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
