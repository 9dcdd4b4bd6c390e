"""Trains the same networks with mxnet and PyTorch in turn, and prints median samples a second."""

import argparse
import json
import subprocess
from pathlib import Path
from statistics import median

import pytorch
from workloads import WORKLOADS


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench/run.sh", description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)}")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each (default 3)")
    parser.add_argument("--threads", type=int, default=2, help="for both sides (default 2)")
    parser.add_argument("--gpu", action="store_true", help="train on the first CUDA device")
    parser.add_argument("--no-tf32", dest="tf32", action="store_false", help="for both sides")
    options = parser.parse_args()
    available = [name for name, workload in WORKLOADS.items() if workload.epochs(options.gpu)]
    if not set(options.workloads) <= set(available):
        parser.error(f"the workloads on this device are {', '.join(available)}")
    if min(options.rounds, options.threads) < 1:
        parser.error("--rounds and --threads are at least 1")
    options.workloads = options.workloads or available
    return options


def run_mxnet(name: str, options: argparse.Namespace, weights: int) -> float:
    """Samples a second, from an R process of its own."""
    workload = WORKLOADS[name]
    epochs = workload.epochs(options.gpu)
    job = {
        "network": name,
        "dim": [*reversed(workload.shape), workload.samples],
        "classes": workload.classes,
        "is_text": workload.is_text,
        "batch": workload.batch,
        "epochs": epochs,
        "threads": options.threads,
        "gpu": options.gpu,
        "tf32": options.tf32,
    }
    output = subprocess.check_output(
        ["Rscript", "train.R"], cwd=Path(__file__).parent, input=json.dumps(job), text=True
    )
    result = json.loads(output)
    if result["weights"] != weights:
        raise SystemExit(f"{name} has {result['weights']} weights in R and {weights} in PyTorch")
    return epochs * workload.samples / float(result["seconds"])


def compare(name: str, options: argparse.Namespace) -> None:
    """Prints a row for each of PyTorch's modes, in the memory format that suits it better."""
    workload = WORKLOADS[name]
    modes = ["eager", "graphs"] if options.gpu else ["eager"]
    formats = [False, True] if len(workload.shape) == 3 else [False]
    trainers = {
        (mode, channels_last): pytorch.Trainer(
            workload, options.gpu, channels_last, graphs=mode == "graphs"
        )
        for mode in modes
        for channels_last in formats
    }
    ours = []
    theirs: dict[tuple[str, bool], list[float]] = {variant: [] for variant in trainers}
    for _ in range(options.rounds):
        ours.append(run_mxnet(name, options, trainers["eager", False].weights()))
        for variant, trainer in trainers.items():
            theirs[variant].append(trainer.samples_per_second())

    for mode in modes:
        best = max((theirs[mode, channels_last] for channels_last in formats), key=median)
        ratios = [a / b for a, b in zip(ours, best, strict=True)]
        print(
            f"{name:9} {median(ours):11,.0f} {median(best):11,.0f} {mode:7}"
            f"{median(ours) / median(best):7.2f}  {min(ratios):.2f} to {max(ratios):.2f}",
            flush=True,
        )


def main() -> None:
    options = parse_options()
    pytorch.configure(options.threads, options.tf32)
    precision = f", TF32 {'on' if options.tf32 else 'off'}" if options.gpu else ""
    print(f"{pytorch.describe(options.gpu)}, {options.threads} threads{precision}")
    print(f"Training samples a second, median of {options.rounds}\n")
    print(f"{'':9} {'mxnet':>11} {'PyTorch':>11} {'':7}{'ratio':>7}  by round")
    for name in options.workloads:
        compare(name, options)


if __name__ == "__main__":
    main()
