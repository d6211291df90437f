import torch


def custom_kernel(data):
    x, _ = data
    return torch.softmax(x, dim=1)
