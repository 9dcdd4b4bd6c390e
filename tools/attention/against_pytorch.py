"""Attention's losses, memory and speed, for run.sh. ours.R is this package's side."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn import functional

BYTES = 256
LOSS_TOLERANCE = 1e-4
ROUNDS = 3


@dataclass(frozen=True)
class Training:
    layers: int = 2
    features: int = 64
    heads: int = 4
    steps: int = 160
    batch: int = 4
    batches: int = 100
    rate: float = 0.03
    momentum: float = 0.9


def ours(task: str, **settings: object) -> Any:  # noqa: ANN401
    command = ["Rscript", str(Path(__file__).with_name("ours.R")), task, json.dumps(settings)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


class LanguageModel(nn.Module):
    def __init__(self, s: Training) -> None:
        super().__init__()
        self.tokens = nn.Embedding(BYTES, s.features)
        self.positions = nn.Parameter(torch.randn(s.steps, s.features) / 10)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(
                s.features, s.heads, 4 * s.features, 0, "gelu", batch_first=True, norm_first=True
            )
            for _ in range(s.layers)
        )
        self.norm = nn.LayerNorm(s.features)
        self.head = nn.Linear(s.features, BYTES)

    def forward(self, text: torch.Tensor) -> torch.Tensor:
        x = self.tokens(text) + self.positions
        mask = nn.Transformer.generate_square_subsequent_mask(text.shape[1])
        for layer in self.layers:
            x = layer(x, mask, is_causal=True)
        return self.head(self.norm(x))

    def weights_by_our_names(self) -> dict[str, torch.Tensor]:
        weights = {"tokens_weight": self.tokens.weight, "positions_weight": self.positions}
        parts = {"norm": self.norm, "head": self.head}
        for i, layer in enumerate(self.layers, 1):
            attention = layer.self_attn
            for j, name in enumerate(["query", "key", "value"]):
                weights[f"layer{i}_{name}_weight"] = attention.in_proj_weight.chunk(3)[j]
                weights[f"layer{i}_{name}_bias"] = attention.in_proj_bias.chunk(3)[j]
            parts |= {
                f"layer{i}_projection": attention.out_proj,
                f"layer{i}_hidden": layer.linear1,
                f"layer{i}_dense": layer.linear2,
                f"layer{i}_norm1": layer.norm1,
                f"layer{i}_norm2": layer.norm2,
            }
        for name, part in parts.items():
            scale, offset = ("gamma", "beta") if "norm" in name else ("weight", "bias")
            weights |= {f"{name}_{scale}": part.weight, f"{name}_{offset}": part.bias}
        return weights


def check_losses() -> bool:
    s = Training()
    torch.manual_seed(1)
    model = LanguageModel(s)
    licence = torch.tensor(list(Path("LICENSE").read_bytes()))
    starts = torch.randint(len(licence) - s.steps, (s.batch * s.batches, 1))
    text = licence[starts + torch.arange(s.steps + 1)]

    weights = model.weights_by_our_names()
    with tempfile.TemporaryDirectory() as folder:
        for name, values in {**weights, "text": text.float()}.items():
            values.detach().numpy().tofile(Path(folder, name))
        shapes = {name: list(values.shape) for name, values in weights.items()}
        our_losses = ours("losses", folder=folder, shapes=shapes, **asdict(s))

    optimizer = torch.optim.SGD(model.parameters(), s.rate, s.momentum)
    their_losses = []
    for batch in text.split(s.batch):
        loss = functional.cross_entropy(model(batch[:, :-1]).flatten(0, 1), batch[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        their_losses.append(loss.item())

    print(f"{'Batch':>6} {'mxnet':>10} {'PyTorch':>10}")
    for i in (0, 1, 9, s.batches // 2 - 1, s.batches - 1):
        print(f"{i + 1:6} {our_losses[i]:10.6f} {their_losses[i]:10.6f}")
    differences = [abs(a - b) for a, b in zip(our_losses, their_losses, strict=True)]
    print(f"Largest difference: {max(differences):.1e} (allowed: {LOSS_TOLERANCE:.0e})\n")
    return all(difference < LOSS_TOLERANCE for difference in differences)


def check_memory() -> bool:
    print(f"{'Steps':>6} {'Peak MiB':>9} {'KiB a step':>11} {'First loss':>11} {'Last loss':>10}")
    per_step = []
    learns = True
    for steps in (2048, 4096, 8192, 16384):
        s = replace(Training(), steps=steps, batch=1, batches=3)
        result = ours("memory", **asdict(s))
        peak, first, last = result["peak"], result["losses"][0], result["losses"][-1]
        per_step.append(peak / steps)
        learns = learns and last < first
        print(
            f"{steps:6} {peak / 2**20:9.1f} {peak / steps / 1024:11.2f} {first:11.3f} {last:10.3f}"
        )
    print()
    return learns and max(per_step) < 1.1 * per_step[0]


def least_seconds(run: Callable[[], object]) -> float:
    run()
    times: list[float] = []
    while sum(times) < 0.2:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return min(times)


def their_seconds(operator: str, shape: list[int], heads: int, causal: bool) -> list[float]:
    def attend(*inputs: torch.Tensor) -> torch.Tensor:
        query, key, value = (x.unflatten(2, (heads, -1)).transpose(1, 2) for x in inputs)
        y = functional.scaled_dot_product_attention(query, key, value, is_causal=causal)
        return y.transpose(1, 2).flatten(2)

    def normalize(*inputs: torch.Tensor) -> torch.Tensor:
        return functional.layer_norm(inputs[0], shape[-1:], inputs[1], inputs[2])

    operators: dict[str, tuple[Callable[..., torch.Tensor], list[list[int]]]] = {
        "attention": (attend, [shape] * 3),
        "gelu": (functional.gelu, [shape]),
        "layer_norm": (normalize, [shape, shape[-1:], shape[-1:]]),
    }
    function, shapes = operators[operator]
    inputs = [torch.randn(each, requires_grad=True) for each in shapes]
    incoming = torch.randn(shape)
    with torch.inference_mode():
        forward = least_seconds(lambda: function(*inputs))
    return [
        forward,
        least_seconds(lambda: torch.autograd.grad(function(*inputs), inputs, incoming)),
    ]


def show_speed() -> bool:
    threads = torch.get_num_threads()
    print(f"Milliseconds on {threads} threads: mxnet, PyTorch {torch.__version__}, and their ratio")
    print(f"{'':48}{'forward':>24}{'with the gradient':>24}")
    for operator, shape, heads, causal in [
        ("attention", [32, 128, 384], 12, False),
        ("attention", [8, 197, 768], 12, False),
        ("attention", [8, 256, 256], 4, True),
        ("attention", [1, 8192, 256], 4, True),
        ("gelu", [8, 256, 1024], 0, False),
        ("layer_norm", [8, 256, 256], 0, False),
        ("layer_norm", [32, 128, 384], 0, False),
    ]:
        settings = {"operator": operator, "shape": shape, "heads": heads, "causal": causal}
        # The two take turns, since a shared machine's speed drifts.
        rounds = [
            [
                ours("speed", threads=threads, **settings),
                their_seconds(operator, shape, heads, causal),
            ]
            for _ in range(ROUNDS)
        ]
        pairs = torch.tensor(rounds).amin(0).T.tolist()
        title = f"{operator} {' x '.join(map(str, reversed(shape)))}"
        title += f", {heads} heads" * (heads > 0) + ", causal" * causal
        print(
            f"{title:48}" + "".join(f"{a * 1e3:9.2f}{b * 1e3:9.2f}{b / a:6.2f}" for a, b in pairs)
        )
    return True


if __name__ == "__main__":
    checks = {"losses": check_losses, "memory": check_memory, "speed": show_speed}
    chosen = sys.argv[1:] or list(checks)
    if not set(chosen) <= set(checks):
        sys.exit(f"The checks are {', '.join(checks)}.")
    passed = [checks[name]() for name in chosen]
    sys.exit(0 if all(passed) else 1)
