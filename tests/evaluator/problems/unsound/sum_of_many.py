import torch


def generate_input(n, seed, device):
    return 5 + torch.rand(3, n, device=device) / 100


def reference(data):
    return data.sum(1)
