from dataclasses import dataclass

import torch


@dataclass
class Settings:
    scale: float
    bias: torch.Tensor | None


class Counter(torch.nn.Module):
    """Changes on every call, as a cache of keys and values does."""

    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(()))
        self.calls = 0

    def forward(self, x):
        self.calls += 1
        return x * self.weight * self.calls
