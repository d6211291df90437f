import torch


def generate_input(n, seed, device):
    return torch.randn(n, device=device).half()


def reference(data):
    return ((data.float() + 1e6) - 1e6).half() * 2
