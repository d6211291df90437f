import torch


def custom_kernel(data):
    x, _ = data
    return torch.cat([block.cumsum(0, dtype=x.dtype) for block in x.split(65536)])
