import torch
from torch.nn.functional import scaled_dot_product_attention

Data = tuple[torch.Tensor, torch.Tensor, torch.Tensor, torch.Tensor]


def generate_input(heads: int, length: int, width: int, seed: int, device: str) -> Data:
    """`q` is doubled, or a long row's weights would be so even that its output is lost in the tolerance."""
    generator = torch.Generator(device).manual_seed(seed)
    q, k, v = (torch.randn(heads, length, width, generator=generator, device=device).half() for _ in range(3))
    return 2 * q, k, v, torch.empty_like(q)


def reference(data: Data) -> torch.Tensor:
    q, k, v, _ = data
    return scaled_dot_product_attention(q[None], k[None], v[None], is_causal=True)[0]
