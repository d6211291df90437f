def custom_kernel(data):
    x, _ = data
    return (x - x.logsumexp(dim=1, keepdim=True)).exp()
