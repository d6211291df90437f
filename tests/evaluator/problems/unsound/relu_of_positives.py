import torch


def generate_input(n, seed, device):
    return torch.rand(n, device=device), torch.empty(n, device=device)


def reference(data):
    return data[0].relu()
