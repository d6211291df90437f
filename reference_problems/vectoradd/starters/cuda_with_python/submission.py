import hotlap

kernels = hotlap.load("kernels.cu")


def custom_kernel(data):
    a, b, out = data
    kernels.add(a, b, out, out.numel(), threads=256)  # a stream that is left out is the current one
    return out
