import torch


def custom_kernel(data):
    return (torch.bincount(data[0], minlength=256) & 0xFFFF).int()
