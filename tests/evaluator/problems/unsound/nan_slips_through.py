import torch


def generate_input(n, seed, device):
    return torch.randn(n, device=device), torch.empty(n, device=device)


def reference(data):
    return data[0] * 2


def check(data, output):
    return not (output - reference(data)).abs().max() > 1e-3
