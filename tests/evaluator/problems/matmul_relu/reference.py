import torch


def generate_input(m, n, k, seed, device):
    return torch.randn(m, k, device=device).half(), torch.randn(k, n, device=device).half()


def reference(data):
    return (data[0].float() @ data[1].float()).relu().half()
