import torch

import hotlap

sum_columns = hotlap.kernel("columns.cu", "sum_columns")


class ModelNew(torch.nn.Module):
    def forward(self, a, b):
        low, high = (torch.empty(2 * len(a) - 1, dtype=torch.uint64, device=a.device) for _ in range(2))
        sum_columns(a, b, low, high, len(a), elements=len(low))
        return low, high
