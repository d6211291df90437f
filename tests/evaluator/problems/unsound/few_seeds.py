import torch


def generate_input(n, seed, device):
    return torch.randn(n, device=device, generator=torch.Generator(device).manual_seed(seed % 5))


def reference(data):
    return data * 2
