import torch


def custom_kernel(data):
    a, b, _ = data
    return a.to(torch.float8_e4m3fn).half() @ b
