"""The gradient of a logistic likelihood in float64: the data, and PyTorch's side."""

import time

import torch
from torch import Tensor

ROWS = 100_000
COLUMNS = 50
CALLS = 100


class Likelihood:
    """Every instance has the same numbers, with the predictors stored by columns or by rows."""

    def __init__(self, by_columns: bool) -> None:
        torch.manual_seed(1)
        x = torch.randn(COLUMNS, ROWS, dtype=torch.float64).T
        self.x = x if by_columns else x.contiguous()
        self.b = torch.randn(COLUMNS, dtype=torch.float64) / COLUMNS**0.5
        self.y = torch.bernoulli(torch.sigmoid(x @ self.b))

    def as_bytes(self) -> bytes:
        """What likelihood.R reads."""
        return bytes(torch.cat([self.x.T.flatten(), self.y, self.b]).numpy())

    def gradient(self, scale: float = 1) -> Tensor:
        b = (self.b * scale).requires_grad_()
        eta = self.x @ b
        return torch.autograd.grad((torch.log1p(torch.exp(eta)) - self.y * eta).sum(), b)[0]

    def agrees_with(self, gradient: list[float]) -> bool:
        theirs = torch.tensor(gradient, dtype=torch.float64)
        return bool(torch.allclose(theirs, self.gradient(), rtol=1e-10, atol=1e-9))

    def samples_per_second(self) -> float:
        self.gradient()
        start = time.perf_counter()
        for call in range(1, CALLS + 1):
            self.gradient(call / CALLS)
        return CALLS * ROWS / (time.perf_counter() - start)
