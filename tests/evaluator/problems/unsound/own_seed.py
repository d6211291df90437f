import torch


def generate_input(n, seed, device):
    return torch.randn(n, device=device, generator=torch.Generator(device).manual_seed(7)), seed


def reference(data):
    return data[0] * 2
