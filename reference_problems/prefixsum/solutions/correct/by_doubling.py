def custom_kernel(data):
    x, out = data
    out.copy_(x)
    for step in range((len(x) - 1).bit_length()):
        out[1 << step :] += out[: -(1 << step)].clone()
    return out
