"""Runs each exported case in MXNet, and compares values, gradients and moving statistics."""

import json
import multiprocessing
import re
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path
from typing import Any

import mxnet as mx
import numpy as np
from exceptions import ARRAYS_ONLY, CONSTANT_INPUTS, INTEGER_INPUTS, LEFT_OUT, PREDICTION_ONLY

Arrays = dict[str, Any]


def look_up(table: dict[str, str], title: str) -> list[str]:
    return [entry for pattern, entry in table.items() if re.search(pattern, title)]


def inputs_among(table: dict[str, str], title: str) -> set[str]:
    return {f"op_{name}" for name in look_up(table, title)}


def tagged(arrays: Arrays, tag: str) -> Arrays:
    return {key.split(":")[1]: value for key, value in arrays.items() if key.startswith(f"{tag}:")}


def with_tag(tag: str, arrays: Arrays | list[Any]) -> Arrays:
    """Copies, since an executor reuses its arrays."""
    # MXNet does not track the writes to an update's states, so a copy would not wait for them.
    mx.nd.waitall()
    entries = arrays.items() if isinstance(arrays, dict) else enumerate(arrays)
    return {f"{tag}:{name}": array.copy() for name, array in entries}


def answer(symbol: mx.sym.Symbol, ours: Arrays, title: str) -> Arrays:
    """What MXNet computes from our inputs, under the names that export.R gives to our results."""
    integers = inputs_among(INTEGER_INPUTS, title)
    inputs = {
        name: array.astype("int32") if name in integers else array.copy()
        for name, array in tagged(ours, "input").items()
    }
    if (operator := title.split("(")[0]) in ARRAYS_ONLY:
        module = mx.nd._internal if operator.startswith("_") else mx.nd
        return with_tag("predicted", [getattr(module, operator)(*inputs.values())])
    arguments = {name: inputs[name] for name in symbol.list_arguments()}
    states = {name: inputs[name] for name in symbol.list_auxiliary_states()}
    heads = [] if look_up(PREDICTION_ONLY, title) else list(tagged(ours, "head").values())
    gradients = {name: mx.nd.zeros(array.shape) for name, array in arguments.items()}
    constants = inputs_among(CONSTANT_INPUTS, title)
    wanted = {name: gradients[name] for name in gradients if heads and name not in constants}
    requests = {name: "write" if name in wanted else "null" for name in arguments}
    executor = symbol.bind(mx.cpu(), arguments, wanted or None, requests, states)
    results = with_tag("predicted", executor.forward(is_train=False)) | with_tag("updated", states)
    if heads:
        outputs = executor.forward(is_train=True)
        results |= with_tag("trained", outputs)
        executor.backward([head.astype(y.dtype) for head, y in zip(heads, outputs, strict=True)])
        results |= with_tag("gradient", gradients) | with_tag("moved", states)
    return results


def compare(tag: str, ours: Arrays, theirs: Arrays) -> Iterator[str]:
    if ours.keys() != theirs.keys():
        yield f"{tag} has {sorted(ours)}, not {sorted(theirs)}"
        return
    for name in ours:
        a, b = ours[name].asnumpy(), theirs[name].asnumpy()
        if (a.shape, a.dtype) != (b.shape, b.dtype):
            yield f"{tag} {name} is {a.dtype} {a.shape}, not {b.dtype} {b.shape}"
        elif not np.allclose(a, b, rtol=1e-4, atol=1e-4):
            yield f"{tag} {name} differs by {np.abs(a - b).max():.1e}"


def differences(prefix: Path, title: str) -> Iterator[str]:
    ours = mx.nd.load(f"{prefix}.params")
    theirs = answer(mx.sym.load(f"{prefix}.json"), ours, title)
    mx.nd.save(f"{prefix}.answers", theirs)
    for tag in dict.fromkeys(key.split(":")[0] for key in theirs):
        yield from compare(tag, tagged(ours, tag), tagged(theirs, tag))


def problems_of(prefix: Path, title: str) -> list[str]:
    try:
        return list(differences(prefix, title))
    except mx.MXNetError as error:
        return [str(error).strip().splitlines()[-1]]


def start_worker() -> ProcessPoolExecutor:
    """MXNet crashes on some inputs, so it runs in a process that can be replaced."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


def main(exchange: Path) -> int:
    titles = json.loads((exchange / "cases.json").read_text(encoding="utf-8"))
    excepted: Counter[str] = Counter()
    compared = failures = 0
    worker = start_worker()
    for index, title in enumerate(titles):
        name = title.split("(")[0]
        if reasons := look_up(LEFT_OUT, title):
            excepted[f"Left out, as {reasons[0]}: {name}"] += 1
            continue
        if reasons := look_up(PREDICTION_ONLY, title):
            excepted[f"In prediction only, as {reasons[0]}: {name}"] += 1
        compared += 1
        try:
            problems = worker.submit(problems_of, exchange / f"case{index}", title).result()
        except BrokenExecutor:
            problems = ["MXNet crashed"]
            worker = start_worker()
        if problems:
            failures += 1
            print(f"DIFFERS {title}: {'; '.join(problems)}", flush=True)
    worker.shutdown()
    for exception, count in excepted.items():
        print(f"{exception} ({count})")
    print(f"{compared} cases, {failures} differ")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
