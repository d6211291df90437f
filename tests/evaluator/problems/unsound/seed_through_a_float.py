import torch


def generate_input(n, seed, device):
    torch.manual_seed(int(torch.tensor(seed, dtype=torch.float32)))
    return torch.randn(n, device=device)


def reference(data):
    return data * 2
