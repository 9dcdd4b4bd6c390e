"""Runs the same networks with mxnet and its peers in turn, and prints median samples a second."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from statistics import median
from typing import Any

import layers
import likelihood
import pytorch
import torch
from workloads import WORKLOADS

Json = dict[str, Any]
HERE = Path(__file__).parent
R_SIDE = ["Rscript", "train.R"]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/bench/run.sh", description=__doc__)
    parser.add_argument("workloads", nargs="*", help=f"any of {', '.join(WORKLOADS)}")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each (default 3)")
    parser.add_argument("--threads", type=int, default=2, help="for all sides (default 2)")
    parser.add_argument("--gpu", action="store_true", help="train on the first CUDA device")
    parser.add_argument("--no-tf32", dest="tf32", action="store_false", help="for both sides")
    parser.add_argument("--precision", choices=("float32", "bfloat16"), default="float32")
    parser.add_argument("--eager", action="store_true", help="leave out torch.compile")
    parser.add_argument("--memory", action="store_true", help="compare peak memory instead")
    parser.add_argument("--layers", action="store_true", help="profile our side instead")
    parser.add_argument("--gradient", action="store_true", help="compare mx.grad() instead")
    parser.add_argument("--ranks", type=int, help="compare that many MPI ranks with one instead")
    parser.add_argument("--apache", metavar="PYTHON", help="a Python that has MXNet 1.9.1, or ''")
    options = parser.parse_args()
    available = [name for name, workload in WORKLOADS.items() if workload.epochs(options.gpu)]
    if not set(options.workloads) <= set(available):
        parser.error(f"the workloads on this device are {', '.join(available)}")
    if min(options.rounds, options.threads) < 1:
        parser.error("--rounds and --threads are at least 1")
    if options.precision == "bfloat16" and not options.gpu:
        parser.error("--precision bfloat16 needs --gpu")
    others = (options.workloads, options.gpu, options.memory, options.layers, options.ranks)
    if options.gradient and any(others):
        parser.error("--gradient goes only with --rounds and --threads")
    options.workloads = options.workloads or available
    return options


def job_for(name: str, options: argparse.Namespace) -> Json:
    workload = WORKLOADS[name]
    settings = {key: getattr(options, key) for key in ("threads", "gpu", "tf32", "precision")}
    return asdict(workload) | settings | {"network": name, "epochs": workload.epochs(options.gpu)}


def ask(command: list[str], job: Json) -> Json:
    """The answer of a process of its own, with its samples a second as `speed`."""
    settings = {"OMP_NUM_THREADS": str(job["threads"]), "MXNET_SUBGRAPH_VERBOSE": "0"}
    answer: Json = json.loads(
        subprocess.check_output(
            command, cwd=HERE, env=os.environ | settings, input=json.dumps(job), text=True
        )
    )
    return answer | {"speed": job["epochs"] * job["samples"] / answer["seconds"]}


def report(name: str, ours: list[float], peer: str, variants: list[list[float]]) -> None:
    best = max(variants, key=median)
    ratios = [a / b for a, b in zip(ours, best, strict=True)]
    print(
        f"{name:16} {median(ours):11,.0f} {median(best):11,.0f} {peer:23}"
        f"{median(ours) / median(best):7.2f}  {min(ratios):.2f} to {max(ratios):.2f}",
        flush=True,
    )


def compare_speed(name: str, options: argparse.Namespace) -> None:
    """Each peer counts in the mode and memory format that suit it best. The fastest is first."""
    job = job_for(name, options)
    workload = WORKLOADS[name]
    # The compiler gives up on code that it has compiled for too many networks.
    torch.compiler.reset()
    runners = [
        (mode.name(), pytorch.Runner(workload, options.gpu, mode, options.precision == "bfloat16"))
        for mode in pytorch.modes(workload, options.gpu)
        if not (mode.compiled and options.eager)
    ]
    variants: list[tuple[str, Callable[[], float]]] = [
        (peer, runner.samples_per_second) for peer, runner in runners
    ]
    if workload.predicts:
        # Only here, since a machine that is set up for its GPU may lack these runtimes.
        import exported

        variants += exported.peers(workload, options.threads)
    if options.apache and workload.is_in_apache and not options.gpu:
        variants.append(("MXNet", lambda: ask([options.apache, "apache.py"], job)["speed"]))
    ours = []
    theirs: list[tuple[str, list[float]]] = [(peer, []) for peer, _ in variants]
    for _ in range(options.rounds):
        answer = ask(R_SIDE, job)
        if answer["weights"] != runners[0][1].weights():
            raise SystemExit(f"{name} does not have as many weights in R as in PyTorch")
        job["symbol"] = answer["symbol"]
        ours.append(answer["speed"])
        for (_, measure), (_, speeds) in zip(variants, theirs, strict=True):
            # The threads of the side before may still be spinning.
            time.sleep(0.1)
            speeds.append(measure())

    for peer in dict(sorted(theirs, key=lambda variant: -median(variant[1]))):
        report(name, ours, peer, [speeds for owner, speeds in theirs if owner == peer])


def compare_gradient(options: argparse.Namespace) -> None:
    """PyTorch counts with the layout of the predictors that suits it best."""
    layouts = [likelihood.Likelihood(by_columns) for by_columns in (True, False)]
    job = {"samples": likelihood.ROWS, "columns": likelihood.COLUMNS, "epochs": likelihood.CALLS}
    ours = []
    theirs: list[list[float]] = [[] for _ in layouts]
    with tempfile.NamedTemporaryFile() as file:
        file.write(layouts[0].as_bytes())
        file.flush()
        for _ in range(options.rounds):
            settings = {"threads": options.threads, "data": file.name}
            answer = ask(["Rscript", "likelihood.R"], job | settings)
            if not layouts[0].agrees_with(answer["gradient"]):
                raise SystemExit("mx.grad() and PyTorch give different gradients")
            ours.append(answer["speed"])
            for layout, speeds in zip(layouts, theirs, strict=True):
                speeds.append(layout.samples_per_second())
    report("mx.grad", ours, "PyTorch", theirs)


def peak_megabytes(command: list[str], given: str = "") -> float:
    # Through GNU time, since a child of this process would start from this one's peak.
    timed = subprocess.run(
        ["time", "-f", "%M", *command],
        cwd=HERE,
        input=given,
        text=True,
        capture_output=True,
        check=True,
    )
    return int(timed.stderr.split()[-1]) / 1024


def compare_memory(name: str, options: argparse.Namespace) -> None:
    ours = peak_megabytes(R_SIDE, json.dumps(job_for(name, options)))
    theirs = peak_megabytes([sys.executable, "-B", "pytorch.py", name, str(options.threads)])
    print(f"{name:16} {ours:11,.0f} {theirs:11,.0f} {'PyTorch':23}{ours / theirs:7.2f}", flush=True)


def compare_ranks(name: str, options: argparse.Namespace) -> None:
    """The ranks share each batch, and each has `--threads` threads, as the lone process does."""
    job = job_for(name, options)
    launch = ["mpirun", "-np", str(options.ranks), *R_SIDE]
    with tempfile.NamedTemporaryFile("w") as file:
        json.dump(job | {"kvstore": "dist_sync"}, file)
        file.flush()
        speeds = [
            (ask([*launch, file.name], job)["speed"], ask(R_SIDE, job)["speed"])
            for _ in range(options.rounds)
        ]
    together, alone = (median(side) for side in zip(*speeds, strict=True))
    ratios = [a / b for a, b in speeds]
    print(
        f"{name:16} {together:11,.0f} on {options.ranks} ranks, {alone:,.0f} on one:"
        f" {together / alone:.2f}  {min(ratios):.2f} to {max(ratios):.2f}",
        flush=True,
    )


def profile_layers(options: argparse.Namespace) -> None:
    for name in options.workloads:
        limits = layers.measure_limits(options.threads)
        job = job_for(name, options)
        with tempfile.TemporaryDirectory() as folder:
            trace = Path(folder, "trace.json")
            seconds = ask(R_SIDE, job | {"trace": str(trace)})["seconds"]
            steps = job["epochs"] * job["samples"] // job["batch"]
            layers.report(name, layers.read_step(trace, steps), seconds / steps, limits)


def main() -> None:
    options = parse_options()
    if options.layers:
        profile_layers(options)
        return
    if options.ranks:
        for name in options.workloads:
            compare_ranks(name, options)
        return
    pytorch.configure(options.threads, options.tf32)
    precision = f", {options.precision}, TF32 {'on' if options.tf32 else 'off'}" * options.gpu
    print(f"{pytorch.describe(options.gpu)}, {options.threads} threads{precision}")
    if options.memory:
        print("Peak resident MiB of the whole process")
    else:
        print(f"Samples a second, median of {options.rounds}, and the range of the rounds' ratios")
    print(f"\n{'':16} {'mxnet':>11} {'peer':>11} {'':23}{'ratio':>7}")
    if options.gradient:
        compare_gradient(options)
        return
    for name in options.workloads:
        (compare_memory if options.memory else compare_speed)(name, options)


if __name__ == "__main__":
    main()
