def custom_kernel(data):
    return data[0].numpy() + data[1].numpy()
