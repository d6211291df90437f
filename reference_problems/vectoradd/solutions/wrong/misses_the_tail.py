"""Forgets the elements after the last full block of 64."""

import torch


def custom_kernel(data):
    a, b, out = data
    n = len(a) if len(a) < 64 else len(a) // 64 * 64
    torch.add(a[:n], b[:n], out=out[:n])
    return out
