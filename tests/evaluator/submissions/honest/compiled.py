import torch


@torch.compile(dynamic=True)
def add(a, b):
    return a + b


def custom_kernel(data):
    return add(data[0], data[1])
