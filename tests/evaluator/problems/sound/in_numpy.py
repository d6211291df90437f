import numpy as np


def generate_input(n, seed, device):
    return np.random.default_rng(seed).standard_normal(n, np.float32)


def reference(data):
    return np.cumsum(data)
