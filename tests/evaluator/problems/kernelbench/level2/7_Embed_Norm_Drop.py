import torch
from torch import nn

width = 16
shift = torch.randn(width)


class Model(nn.Module):
    def __init__(self, width, gain):
        super().__init__()
        self.table = nn.Embedding(50, width)
        self.linear = nn.Linear(width, width)
        self.norm = nn.BatchNorm1d(width)
        self.drop = nn.Dropout(0.25)
        self.gain = gain

    def forward(self, indices, x, scale):
        return self.drop(self.norm(self.linear(self.table(indices) + x))) * self.gain * scale


def get_inputs():
    return [torch.randint(50, (32,)), torch.randn(32, width, dtype=torch.float64), 2.0]


def get_init_inputs():
    return [width, torch.rand(width) + shift]
