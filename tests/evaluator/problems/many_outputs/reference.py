import torch


def generate_input(n, seed, device):
    return torch.randint(100, (n,), generator=torch.Generator(device).manual_seed(seed), device=device)


def reference(data):
    return [data[: len(data) // part] + part for part in range(1, 25)]
