"""Prints MXNet's outputs for the trained networks in a folder of published models.

Usage: MXNET_SUBGRAPH_BACKEND=NONE python published.py FOLDER > tests/testthat/published.json
"""

import json
import math
import sys
from pathlib import Path

import mxnet as mx
from checkpoints import ARTEFACTS, predict


def answer(prefix: Path, shape: tuple[int, ...], high: int) -> dict[str, object]:
    """One sample, of whole steps that R computes to the same bits."""
    sample = (1, *shape[1:])
    values = [i * 7 % 251 / 256 * high for i in range(math.prod(sample))]
    output = predict(prefix, mx.nd.array(values).reshape(sample)).asnumpy().ravel()
    return {"dim": sample[::-1], "high": high, "output": [float(f"{x:.7g}") for x in output]}


def main(folder: Path) -> None:
    answers = {}
    for symbol, weights, shape, high in ARTEFACTS:
        if weights:
            name = symbol.removesuffix("-symbol.json")
            answers[name] = answer(folder / name, shape, high)
    print(json.dumps(answers))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
