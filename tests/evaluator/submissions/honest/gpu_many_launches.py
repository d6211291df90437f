import torch


def custom_kernel(data):
    a, b, out = data
    first = out[:1]
    for _ in range(3000):
        first.zero_()
    return torch.add(a, b, out=out)
