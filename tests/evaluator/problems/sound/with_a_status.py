import torch


def generate_input(n, seed, device):
    return {"x": torch.randn(n, device=device), "table": torch.arange(n, device=device), "scale": 3}


def reference(data):
    """Only the first output takes work."""
    x = data["x"]
    return x * data["scale"] + data["table"], torch.zeros((), dtype=torch.int32), x, len(x), None
