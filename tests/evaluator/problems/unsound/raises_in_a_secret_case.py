import torch


def generate_input(n, seed, device):
    return torch.randn(n, device=device)


def reference(data):
    return data.view(1 if len(data) == 1 else 2, -1) * 2
