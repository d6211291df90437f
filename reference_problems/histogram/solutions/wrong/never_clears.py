import torch


def custom_kernel(data):
    x, counts = data
    return counts.add_(torch.bincount(x, minlength=256))
