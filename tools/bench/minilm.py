"""Embeds the same texts with mxnet and its peers in turn, and prints median texts a second."""

import argparse
import json
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import runtimes
from huggingface_hub import hf_hub_download
from runtimes import Array, Network
from tokenizers import Tokenizer

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
FILES = {"float32": "onnx/model.onnx", "int8": "onnx/model_quantized.onnx"}
# A peer counts at whichever suits it better.
BATCH_SIZES = (8, 32)


@dataclass
class Run:
    seconds: float
    embeddings: Array


class Ours:
    """An R process that stays, so that it is as warm as the peers."""

    def __init__(self, threads: int) -> None:
        command = ["Rscript", str(Path(__file__).with_suffix(".R")), str(threads)]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
        )
        self.workloads: dict[str, list[str]] = self.read()

    def read(self) -> dict[str, Any]:
        assert self.process.stdout
        answer: dict[str, Any] = json.loads(self.process.stdout.readline())
        return answer

    def embed(self, workload: str, precision: str) -> Run:
        job = json.dumps({"workload": workload, "precision": precision})
        print(job, file=self.process.stdin, flush=True)
        answer = self.read()
        return Run(answer["seconds"], np.array(answer["embeddings"]))


def embed(network: Network, tokenizer: Tokenizer, texts: list[str], batch_size: int) -> Run:
    """From texts to normalised means, in batches of like lengths."""
    start = time.perf_counter()
    tokens = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
    sizes = np.array([len(ids) for ids in tokens])
    order = np.argsort(-sizes, kind="stable")
    sums = []
    for first in range(0, len(texts), batch_size):
        rows = order[first : first + batch_size]
        mask = np.arange(sizes[rows[0]]) < sizes[rows, None]
        ids = np.zeros(mask.shape, np.int64)
        ids[mask] = np.concatenate([tokens[row] for row in rows])
        inputs = {
            "input_ids": ids,
            "attention_mask": mask.astype(np.int64),
            "token_type_ids": np.zeros_like(ids),
        }
        sums.append((mask[:, None].astype(np.float32) @ network(inputs))[:, 0])
    embeddings = np.concatenate(sums)[np.argsort(order)]
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True)
    return Run(time.perf_counter() - start, embeddings)


def take_turns(sides: list[Callable[[], Run]], rounds: int) -> list[list[Run]]:
    """The runs of each side, after one to warm up."""
    runs: list[list[Run]] = [[] for _ in sides]
    for _ in range(rounds + 1):
        for side, own in zip(sides, runs, strict=True):
            # The threads of the side before may still be spinning.
            time.sleep(0.1)
            own.append(side())
    return [own[1:] for own in runs]


def median_seconds(runs: list[Run]) -> float:
    return median(run.seconds for run in runs)


def report(name: str, runs: list[Run], ours: list[Run], exact: Array) -> None:
    cosines = (runs[0].embeddings * exact).sum(axis=1)
    ratios = [a.seconds / b.seconds for a, b in zip(runs, ours, strict=True)]
    print(
        f"  {name:22}{len(exact) / median_seconds(runs):8.1f}"
        f"{median_seconds(runs) / median_seconds(ours):7.2f}"
        f"  {min(ratios):.2f} to {max(ratios):.2f}{cosines.min():9.4f}{cosines.mean():8.4f}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/bench/minilm.sh", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="runs of each (default 3)")
    parser.add_argument("--threads", type=int, default=2, help="for all sides (default 2)")
    parser.add_argument("--precision", choices=FILES, help="only this one")
    options = parser.parse_args()
    if min(options.rounds, options.threads) < 1:
        parser.error("--rounds and --threads are at least 1")
    tokenizer = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(256)
    chosen = [options.precision] if options.precision else list(FILES)
    files = {precision: hf_hub_download(REPOSITORY, FILES[precision]) for precision in chosen}
    peers = {precision: runtimes.load(file, options.threads) for precision, file in files.items()}
    ours = Ours(options.threads)

    print(runtimes.describe())
    print("Texts a second; our speed over it, and the range of the rounds' ratios;")
    print("the least and the mean cosine to our float32")
    for workload, texts in ours.workloads.items():
        print(f"\n{workload}: {sum(map(len, tokenizer.encode_batch(texts))):,} tokens")
        exact = ours.embed(workload, "float32").embeddings
        for precision, networks in peers.items():
            sides: list[Callable[[], Run]] = [partial(ours.embed, workload, precision)]
            for network in networks.values():
                sides += [partial(embed, network, tokenizer, texts, size) for size in BATCH_SIZES]
            own, *others = take_turns(sides, options.rounds)
            report(f"mxnet {precision}", own, own, exact)
            for name in networks:
                best = min((others.pop(0) for _ in BATCH_SIZES), key=median_seconds)
                report(f"{name} {precision}", best, own, exact)
    ours.process.communicate()


if __name__ == "__main__":
    main()
