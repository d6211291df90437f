import numpy as np
import torch


def generate_input(n, seed, device):
    return torch.randn(n, device=device), torch.randn(()), np.random.rand(3)


def reference(data):
    values, scale, shifts = data
    return values * scale.item() + shifts[2], scale * 2
