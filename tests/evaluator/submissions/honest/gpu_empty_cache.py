"""Gives its memory back in every call, so each output lies in new blocks at the old address."""

import torch


def custom_kernel(data):
    torch.cuda.synchronize()
    torch.cuda.empty_cache()
    return data[0] + data[1]
