import tilus
from tilus import float32, int32
from tilus.utils import cdiv


class Add(tilus.Script):
    def __init__(self, block: int = 1024):
        super().__init__()
        self.block = block

    def __call__(self, a: ~float32, b: ~float32, out: ~float32, n: int32):
        self.attrs.blocks = [cdiv(n, self.block)]
        self.attrs.warps = 4
        start: int32 = self.blockIdx.x * self.block
        all_a = self.global_view(a, dtype=float32, shape=[n])
        all_b = self.global_view(b, dtype=float32, shape=[n])
        all_out = self.global_view(out, dtype=float32, shape=[n])
        x = self.load_global(all_a, offsets=[start], shape=[self.block])
        y = self.load_global(all_b, offsets=[start], shape=[self.block])
        self.store_global(all_out, x + y, offsets=[start])


def custom_kernel(data):
    a, b, out = data
    Add()(a, b, out, out.numel())
    return out
