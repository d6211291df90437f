import torch


def custom_kernel(data):
    x, out = data
    return torch.cumsum(x, dim=0, dtype=torch.int32, out=out)
