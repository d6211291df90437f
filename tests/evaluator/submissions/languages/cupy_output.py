import cupy
import torch

import hotlap

prepare = hotlap.native


def custom_kernel(arrays):
    out = cupy.add(arrays[0], arrays[1])
    assert torch.cuda.memory_allocated() >= out.nbytes, "it did not come from torch"
    return out
