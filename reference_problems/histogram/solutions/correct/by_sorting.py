import torch


def custom_kernel(data):
    x, _ = data
    edges = torch.arange(257, dtype=torch.int16, device=x.device)
    return torch.searchsorted(x.short().sort().values, edges, out_int32=True).diff()
