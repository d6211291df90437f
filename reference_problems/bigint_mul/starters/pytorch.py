import torch


def custom_kernel(data):
    """Convolve the bytes by FFT. Their sums stay far enough below 2**53 to round exactly."""
    a, b = data
    columns = 2 * len(a)
    size = 1 << (4 * columns - 1).bit_length()
    left, right = (torch.fft.rfft(factor.view(torch.uint8).double(), size) for factor in (a, b))
    sums = torch.fft.irfft(left * right, size)[: 4 * columns].round().long().view(columns, 4)
    low = (sums << torch.arange(0, 32, 8, device=a.device)).sum(1)
    return low, torch.zeros_like(low)
