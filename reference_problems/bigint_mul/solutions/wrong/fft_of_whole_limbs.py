import torch


def custom_kernel(data):
    """float64 holds only the top 53 bits of each column."""
    count = 2 * len(data[0])
    left, right = (torch.fft.rfft(factor.double(), count) for factor in data)
    columns = torch.fft.irfft(left * right, count).clamp(min=0)
    high = (columns / 2.0**64).floor()
    return ((columns - high * 2.0**64) / 2).long() << 1, high.long()
