def custom_kernel(data):
    powers = data[0].exp()
    return powers / powers.sum(dim=1, keepdim=True)
