import triton
import triton.language as tl


@triton.jit
def softmax(x, out, columns, BLOCK: tl.constexpr):
    row = tl.program_id(0) * columns
    largest, total = -float("inf"), 0.0
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        values = tl.load(x + row + at, mask=at < columns, other=-float("inf"))
        grown = tl.maximum(largest, tl.max(values))
        total = total * tl.exp(largest - grown) + tl.sum(tl.exp(values - grown))
        largest = grown
    for start in range(0, columns, BLOCK):
        at = start + tl.arange(0, BLOCK)
        values = tl.load(x + row + at, mask=at < columns, other=-float("inf"))
        tl.store(out + row + at, tl.exp(values - largest) / total, mask=at < columns)


def custom_kernel(data):
    x, out = data
    rows, columns = x.shape
    softmax[(rows,)](x, out, columns, BLOCK=min(4096, triton.next_power_of_2(columns)))
    return out
