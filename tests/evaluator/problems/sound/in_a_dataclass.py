from dataclasses import dataclass

import torch


@dataclass(frozen=True)
class Data:
    x: torch.Tensor
    out: torch.Tensor


def generate_input(n, seed, device):
    return Data(torch.randn(n, device=device), torch.empty(n, device=device))


def reference(data):
    data.out.view(-1).copy_(data.x.exp())
    return data.out
