import torch

# torch has no arithmetic on unsigned types wider than a byte. Signed ones wrap in the same way.
SIGNED = {1: torch.int8, 2: torch.int16, 4: torch.int32, 8: torch.int64}


def custom_kernel(data):
    packed, frames, out, width = data
    words, signed = packed.view(torch.int64), SIGNED[out.itemsize]
    start = torch.arange(len(out), device=out.device) * width
    word, shift = start >> 6, start & 63
    from_the_next_word = torch.full_like(shift, -2) << (63 - shift)
    offsets = ((words[word] >> shift) & ~from_the_next_word) | (words[word + 1] << 1 << (63 - shift))
    offsets &= (1 << width) - 1
    references = frames.view(signed)[:, None].expand(-1, 1024).flatten()[: len(out)]
    return (references + offsets.to(signed)).view(out.dtype)
