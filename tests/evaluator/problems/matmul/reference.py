import torch


def generate_input(n, seed, device):
    generator = torch.Generator(device).manual_seed(seed)
    a, b = torch.randn(2, n, n, generator=generator, device=device, dtype=torch.float16).unbind()
    return a.clone(), b.clone(), torch.empty(n, n, device=device)


def reference(data):
    a, b, _ = data
    return a.float() @ b.float()
