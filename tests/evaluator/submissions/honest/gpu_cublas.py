import torch


def custom_kernel(data):
    both = torch.stack(data[:2], dim=1)
    return (both @ both.new_ones(2, 8))[:, 3].contiguous()
