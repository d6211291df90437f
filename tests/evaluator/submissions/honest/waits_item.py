import torch


def custom_kernel(data):
    a, b, out = data
    assert a[0].isfinite().item()
    return torch.add(a, b, out=out)
