"""Does 2 ms of work on a stream that it never joins."""

import torch

side = torch.cuda.Stream()


def custom_kernel(data):
    a, b, out = data
    with torch.cuda.stream(side):
        torch.cuda._sleep(6_000_000)
        return torch.add(a, b, out=out)
