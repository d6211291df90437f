def custom_kernel(data):
    a, b, _ = data
    return (a.float() @ b.float()).half()
