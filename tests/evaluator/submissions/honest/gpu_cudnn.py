import torch

torch.backends.cudnn.allow_tf32 = False


def custom_kernel(data):
    channels = torch.stack(data[:2])[None, :, None]
    return torch.cudnn_convolution(
        channels, channels.new_ones(1, 2, 1, 1), (0, 0), (1, 1), (1, 1), 1, False, True, False
    ).flatten()
