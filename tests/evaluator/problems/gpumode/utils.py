"""Stands in for the helpers that GPU MODE's problems share, with their names and return types."""

import torch


def verbose_allclose(received, expected, rtol=1e-05, atol=1e-08):
    return [] if torch.allclose(received, expected, rtol, atol) else ["not close"]


def verbose_allequal(received, expected):
    return ["not equal"] if (received != expected).any() else []
