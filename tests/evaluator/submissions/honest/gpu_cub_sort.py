def custom_kernel(data):
    a, b, out = data
    values, order = a.sort()
    return out.scatter_(0, order, values + b[order])
