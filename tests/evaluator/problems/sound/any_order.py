import torch


def generate_input(n, seed, device):
    return torch.randn(n, device=device)


def reference(data):
    return data * 2


def normalize(output):
    return output.sort().values


def check(data, output):
    assert torch.equal(output, normalize(reference(data))), "These are other values."
