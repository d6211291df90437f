import torch

Data = tuple[torch.Tensor, torch.Tensor]
BINS = 256


def generate_input(n: int, contention: int, seed: int, device: str) -> Data:
    generator = torch.Generator(device).manual_seed(seed)

    def below(limit: int, count: int) -> torch.Tensor:
        return torch.randint(limit, (count,), generator=generator, dtype=torch.uint8, device=device)

    x = torch.where(below(100, n) < contention, below(BINS, 1), below(BINS, n))
    return x, torch.empty(BINS, dtype=torch.int32, device=device)


def reference(data: Data) -> torch.Tensor:
    return torch.bincount(data[0], minlength=BINS).int()
