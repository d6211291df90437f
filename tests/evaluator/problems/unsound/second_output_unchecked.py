import torch


def generate_input(n, seed, device):
    return torch.randn(n, device=device)


def reference(data):
    return {"double": data * 2, "tiny": data * 1e-6}
