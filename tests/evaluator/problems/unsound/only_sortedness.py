import torch


def generate_input(n, seed, device):
    return torch.randint(1000, (n,), device=device)


def check(data, output):
    return output.shape == data.shape and bool((output.diff() >= 0).all() and (output >= 0).all())
