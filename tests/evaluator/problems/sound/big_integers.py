import torch


def generate_input(n, seed, device):
    return torch.randint(256, (2, 8 * n), device=device, dtype=torch.uint8)


def reference(data):
    """Too long for `repr`."""
    first, second = (int.from_bytes(bytes(row.tolist())) for row in data)
    return first * second, first + second
