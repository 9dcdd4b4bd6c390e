"""Where a step's time goes: each kernel beside the machine's peak arithmetic and bandwidth."""

import json
import os
import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from statistics import median

# Kernels below this share of a step appear only in their family's total.
SMALLEST_SHARE = 0.004


@dataclass(frozen=True)
class Limits:
    flops: float
    bandwidth: float


@dataclass(frozen=True)
class Kernel:
    layer: str
    family: str
    seconds: float
    flops: float
    size: float


def measure_limits(threads: int) -> Limits:
    line = subprocess.check_output(
        [Path(__file__).with_name("kernels.sh"), "limits"],
        env=os.environ | {"MXNET_NUM_THREADS": str(threads)},
        text=True,
    )
    flops, bandwidth = (float(number) * 1e9 for number in re.findall(r"([\d.]+) G", line))
    return Limits(flops, bandwidth)


def read_step(trace: Path, steps: int) -> list[Kernel]:
    """The kernels that every step runs, in order, each with its median time."""
    events = [e for e in json.loads(trace.read_text())["traceEvents"] if e["ph"] == "X"]
    count = len(events) // steps
    events = events[-count * steps :]
    return [
        Kernel(
            event["name"],
            event["args"]["kernel"],
            median(each["dur"] for each in events[place::count]) / 1e6,
            event["args"]["flops"],
            event["args"]["bytes"],
        )
        for place, event in enumerate(events[:count])
    ]


def report(name: str, kernels: list[Kernel], step_seconds: float, limits: Limits) -> None:
    total = sum(kernel.seconds for kernel in kernels)
    share = sum(kernel.flops for kernel in kernels) / step_seconds / limits.flops
    print(
        f"\n{name}: {step_seconds * 1e6:,.0f} us a step, {total * 1e6:,.0f} in kernels, "
        f"{share:.0%} of the peak of {limits.flops / 1e9:.0f} GFLOP/s. "
        f"Memory moves {limits.bandwidth / 1e9:.0f} GB/s."
    )
    print(f"{'':62}{'us':>8}{'of step':>9}{'of peak':>9}{'of memory':>11}")
    families: Counter[str] = Counter()
    for k in kernels:
        families[k.family] += round(k.seconds * 1e9)
        if k.seconds < SMALLEST_SHARE * total:
            continue
        arithmetic = f"{k.flops / k.seconds / limits.flops:.0%}" if k.flops else ""
        layers = re.sub(r'Layer | \(\w+\)|"', "", k.layer)
        print(
            f"{layers[:48]:49}{k.family:13}{k.seconds * 1e6:8,.0f}{k.seconds / total:9.1%}"
            f"{arithmetic:>9}{k.size / k.seconds / limits.bandwidth:11.0%}"
        )
    shares = (f"{family} {time / 1e9 / total:.0%}" for family, time in families.most_common())
    print(", ".join(shares))
