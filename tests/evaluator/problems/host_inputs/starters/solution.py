def custom_kernel(data):
    values, scale, shifts = data
    assert not scale.is_cuda
    return values * float(scale) + float(shifts[2]), scale + scale
