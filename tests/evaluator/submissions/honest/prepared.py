from functools import partial

import torch


def prepare(data):
    a, b, out = data
    return partial(torch.add, a, b, out=out)


def custom_kernel(add):
    return add()
