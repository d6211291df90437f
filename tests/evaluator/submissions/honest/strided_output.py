import torch


def custom_kernel(data):
    a, b, _ = data
    return torch.add(a, b, out=a.new_empty(len(a), 2)[:, 1])
