# hotlap-device: cpu
import numpy as np
import torch


def custom_kernel(data):
    a, b = (factor.cpu().numpy().astype(np.uint64) for factor in data)
    low, high = np.zeros((2, 2 * len(a) - 1), np.uint64)
    for i, limb in enumerate(a):
        span, products = slice(i, i + len(b)), limb * b
        low[span] += products
        high[span] += low[span] < products
    return torch.from_numpy(np.stack([low, high], axis=1)).to(data[0].device)
