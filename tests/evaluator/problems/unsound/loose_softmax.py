import torch


def generate_input(n, seed, device):
    return torch.randn(8 * n, device=device) / 10


def reference(data):
    return data.softmax(0) / 8
