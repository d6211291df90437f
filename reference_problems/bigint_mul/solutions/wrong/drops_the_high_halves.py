import numpy as np
import torch


def custom_kernel(data):
    a, b = (factor.cpu().numpy().astype(np.uint64) for factor in data)
    low = torch.from_numpy(np.convolve(a, b).view(np.int64)).to(data[0].device)
    return low, torch.zeros_like(low)
