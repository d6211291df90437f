import torch

Data = tuple[torch.Tensor, torch.Tensor]


def generate_input(rows: int, columns: int, seed: int, device: str) -> Data:
    generator = torch.Generator(device).manual_seed(seed)
    x = 2 * torch.randn(rows, columns, generator=generator, device=device)
    x += 400 * torch.rand(rows, 1, generator=generator, device=device) - 200
    return x, torch.empty_like(x)


def reference(data: Data) -> torch.Tensor:
    return torch.softmax(data[0], dim=1)
