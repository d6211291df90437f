import torch

Data = tuple[torch.Tensor, torch.Tensor]


def generate_input(n: int, seed: int, device: str) -> Data:
    generator = torch.Generator(device).manual_seed(seed)
    x = torch.randint(-1000, 1001, (n,), generator=generator, dtype=torch.int32, device=device)
    return x, torch.empty_like(x)


def reference(data: Data) -> torch.Tensor:
    return torch.cumsum(data[0], dim=0, dtype=torch.int32)
