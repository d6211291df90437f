import torch
from task import Counter, Settings


def generate_input(n, seed, device):
    base = torch.randn(n, 2 * n, device=device)
    views = {"transposed": base[:, :n].T, "stepped": base[:, 1::2], "narrow": base.to(torch.float8_e4m3fn)}
    return views, [Settings(0.5, None), "label"], Counter().to(device)


def reference(data):
    views, (settings, label), counter = data
    total = views["transposed"] + views["stepped"] * settings.scale
    return counter(total), {"sum": views["narrow"].float().sum(), "label": label, "count": len(views)}
