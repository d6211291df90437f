import torch


def custom_kernel(data):
    factors = torch.tensor([0.5, 2.0], device="cuda")
    return (data[0] * factors[0] + data[1] * factors[0]) * factors[1]
