import torch


def generate_input(n, seed, device):
    return torch.randn(n + seed % 7, device=device), seed % 5


def reference(data):
    values, shift = data
    return values + shift
