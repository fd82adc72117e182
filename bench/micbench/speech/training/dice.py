"""Random numbers on the device that trains, so that a GPU never waits for them."""

import math

import torch


class Dice:
    """Each throw gives a column (count, 1): one value for each scene."""

    def __init__(self, device: str, seed: int | None) -> None:
        self.device, self._generator = device, torch.Generator(device)
        self._generator.manual_seed(self._generator.seed() if seed is None else seed)

    def uniform(self, count: int, low: float = 0, high: float = 1, *, columns: int = 1) -> torch.Tensor:
        return torch.empty(count, columns, device=self.device).uniform_(low, high, generator=self._generator)

    def log_uniform(self, count: int, low: float, high: float) -> torch.Tensor:
        return self.uniform(count, math.log(low), math.log(high)).exp()

    def normal(self, count: int, *, columns: int = 1) -> torch.Tensor:
        return torch.randn(count, columns, device=self.device, generator=self._generator)

    def chance(self, count: int, share: float | torch.Tensor) -> torch.Tensor:
        return self.uniform(count) < share

    def choice(self, count: int, weights: torch.Tensor) -> torch.Tensor:
        return torch.searchsorted(weights.cumsum(0)[:-1] / weights.sum(), self.uniform(count))
