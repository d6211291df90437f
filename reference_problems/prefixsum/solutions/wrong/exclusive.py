def custom_kernel(data):
    x, _ = data
    return x.cumsum(0, dtype=x.dtype) - x
