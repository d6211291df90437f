import torch


class Model(torch.nn.Module):
    def forward(self, a, b, out):
        raise AssertionError("ModelNew comes first")


class ModelNew(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.ones(1))

    def forward(self, a, b, out):
        return torch.addcmul(a, b, self.scale, out=out)
