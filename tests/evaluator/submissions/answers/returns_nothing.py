import torch


def custom_kernel(data):
    torch.add(data[0], data[1], out=data[2])
