import torch


def generate_input(n, seed, device):
    return 100 * torch.randn(n, device=device)


def reference(data):
    return data.bfloat16().float() - data
