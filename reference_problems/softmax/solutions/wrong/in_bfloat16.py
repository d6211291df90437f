def custom_kernel(data):
    return data[0].softmax(dim=1).bfloat16().float()
