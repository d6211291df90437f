def custom_kernel(data):
    return data[0].add_(data[1])
