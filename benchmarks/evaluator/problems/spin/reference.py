import torch


def generate_input(microseconds, n, seed, device):
    a, b = (torch.randn(n, device=device, dtype=torch.float16) for _ in range(2))
    return a, b, torch.empty_like(a), microseconds


def reference(data):
    return data[0] + data[1]
