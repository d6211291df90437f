def custom_kernel(data):
    return [data[: len(data) // part] + part for part in range(1, 25)]
