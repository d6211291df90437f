import torch


def generate_input(n, seed, device):
    return torch.randn(n, device=device)


def reference(data):
    return 2 * data
