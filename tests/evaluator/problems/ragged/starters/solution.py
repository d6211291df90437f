import torch


def prepare(data):
    values, shift = data
    return values, shift, torch.empty_like(values)


def custom_kernel(prepared):
    values, shift, out = prepared
    return torch.add(values, shift, out=out)
