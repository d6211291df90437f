# hotlap-device: cpu
import torch


def custom_kernel(data):
    a, b = (int.from_bytes(factor.cpu().numpy().tobytes(), "little") for factor in data)
    product = bytearray((a * b).to_bytes(8 * len(data[0]), "little"))
    return torch.frombuffer(product, dtype=torch.uint32).to(data[0].device)
