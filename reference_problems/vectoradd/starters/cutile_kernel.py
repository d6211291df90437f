import cuda.tile as ct
import torch

TILE = 1024


@ct.kernel
def add(a, b, out, TILE: ct.Constant[int]):
    index = (ct.bid(0),)
    ct.store(out, index, ct.load(a, index, (TILE,)) + ct.load(b, index, (TILE,)))


def custom_kernel(data):
    a, b, out = data
    ct.launch(torch.cuda.current_stream(), (ct.cdiv(out.numel(), TILE),), add, (a, b, out, TILE))
    return out
