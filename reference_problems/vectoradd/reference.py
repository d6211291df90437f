import torch

Data = tuple[torch.Tensor, torch.Tensor, torch.Tensor]


def generate_input(n: int, seed: int, device: str) -> Data:
    generator = torch.Generator(device).manual_seed(seed)
    a = torch.randn(n, generator=generator, device=device)
    b = torch.randn(n, generator=generator, device=device)
    return a, b, torch.empty_like(a)


def reference(data: Data) -> torch.Tensor:
    a, b, _ = data
    return a + b
