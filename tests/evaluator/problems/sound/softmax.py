import torch


def generate_input(n, seed, device):
    return 4 * torch.randn(4, n, device=device).half(), torch.empty(4, n, device=device, dtype=torch.float16)


def reference(data):
    scores, out = data
    return out.copy_(scores.float().softmax(-1))
