import torch

Data = tuple[torch.Tensor, torch.Tensor, torch.Tensor]


def generate_input(m: int, n: int, k: int, seed: int, device: str) -> Data:
    """`b` is scaled so that every product has unit variance, and one tolerance suits all shapes."""
    generator = torch.Generator(device).manual_seed(seed)
    a = torch.randn(m, k, generator=generator, device=device)
    b = torch.randn(k, n, generator=generator, device=device) / k**0.5
    return a.half(), b.half(), torch.empty(m, n, dtype=torch.float16, device=device)


def reference(data: Data) -> torch.Tensor:
    a, b, _ = data
    return a @ b
