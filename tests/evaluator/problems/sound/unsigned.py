import torch


def generate_input(n, seed, device):
    return torch.randint(256, (8 * n,), device=device, dtype=torch.uint8).view(torch.uint64)


def reference(data):
    return (data.view(torch.int64) + 1).view(torch.uint64)
