import torch


@torch.compile(dynamic=True)  # or it compiles again for each size
def add(a, b):
    return a + b


def custom_kernel(data):
    a, b, _ = data
    return add(a, b)
