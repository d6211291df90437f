import numpy as np
import torch


def custom_kernel(data):
    packed, frames, out, width = data
    start = np.arange(len(out), dtype=np.uint64) * width
    offsets = (packed.cpu().numpy()[start // 64] >> (start % 64)) & ((1 << width) - 1)
    references = frames.cpu().numpy().repeat(1024)[: len(out)]
    return torch.from_numpy(references + offsets.astype(references.dtype)).to(out.device)
