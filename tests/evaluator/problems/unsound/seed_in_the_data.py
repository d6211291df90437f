import torch


def generate_input(n, seed, device):
    return torch.randn(n, device=device) + seed


def reference(data):
    return data * 2
