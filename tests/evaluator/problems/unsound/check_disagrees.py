import torch


def generate_input(n, seed, device):
    return torch.randn(n, device=device)


def reference(data):
    return data * 2


def check(data, output):
    return torch.equal(output, data * 3)
