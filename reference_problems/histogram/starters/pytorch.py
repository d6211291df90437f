import torch


def custom_kernel(data):
    x, _ = data
    return torch.bincount(x, minlength=256).int()
