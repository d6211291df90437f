import os

import triton
import triton.language as tl

# The interpreter cannot time a choice.
SIZES = (512,) if os.environ.get("TRITON_INTERPRET") else (512, 2048)


@triton.autotune([triton.Config({"BLOCK": size}) for size in SIZES], key=["n"])
@triton.heuristics({"EVEN": lambda arguments: arguments["n"] % arguments["BLOCK"] == 0})
@triton.jit
def add(x, y, z, n, BLOCK: tl.constexpr, EVEN: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    if EVEN:
        tl.store(z + offsets, tl.load(x + offsets) + tl.load(y + offsets))
    else:
        inside = offsets < n
        tl.store(z + offsets, tl.load(x + offsets, inside) + tl.load(y + offsets, inside), inside)
