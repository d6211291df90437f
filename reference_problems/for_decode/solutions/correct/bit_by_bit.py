# hotlap-device: cpu
import numpy as np
import torch


def custom_kernel(data):
    packed, frames, out, width = data
    n, references = len(out), frames.cpu().numpy()
    bits = np.unpackbits(packed.cpu().numpy().view(np.uint8), bitorder="little")[: n * width]
    values = references.repeat(1024)[:n]
    for place in range(width):
        values += bits[place::width].astype(values.dtype) << place
    return torch.from_numpy(values).to(out.device)
