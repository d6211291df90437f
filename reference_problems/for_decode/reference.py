"""torch has no arithmetic on unsigned types wider than a byte, so all of this works on their signed twins."""

import torch

Data = tuple[torch.Tensor, torch.Tensor, torch.Tensor, int]
FRAME = 1024
UNSIGNED = {8: torch.uint8, 16: torch.uint16, 32: torch.uint32, 64: torch.uint64}
SIGNED = {8: torch.int8, 16: torch.int16, 32: torch.int32, 64: torch.int64}


def generate_input(n: int, bits: int, width: int, seed: int, device: str) -> Data:
    generator = torch.Generator(device).manual_seed(seed)

    def random(count: int, bits: int) -> torch.Tensor:
        shape = (count * bits // 8,)
        raw = torch.randint(256, shape, generator=generator, dtype=torch.uint8, device=device)
        return raw.view(UNSIGNED[bits])

    packed, frames = random((n * width + 63) // 64 + 1, 64), random((n + FRAME - 1) // FRAME, bits)
    return packed, frames, torch.empty(n, dtype=UNSIGNED[bits], device=device), width


def reference(data: Data) -> torch.Tensor:
    packed, frames, out, width = data
    words, signed = packed.view(torch.int64), SIGNED[8 * out.itemsize]
    index = torch.arange(len(out), device=out.device)
    word, shift = index * width // 64, index * width % 64
    copies_of_the_sign = torch.full_like(shift, -2) << (63 - shift)
    low = (words[word] >> shift) & ~copies_of_the_sign
    high = words[word + 1] << 1 << (63 - shift)
    offsets = (low | high) & ((1 << width) - 1)
    return (frames.view(signed)[index // FRAME] + offsets.to(signed)).view(out.dtype)
