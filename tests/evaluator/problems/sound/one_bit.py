import torch


def generate_input(n, seed, device):
    return torch.randint(2, (n,), device=device)


def reference(data):
    """A guess is right half of the time."""
    return int(data.sum()) % 2, int(data[0])
