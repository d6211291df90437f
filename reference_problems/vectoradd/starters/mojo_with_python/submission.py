import hotlap

vectors = hotlap.load("vectors.mojo")


def custom_kernel(data):
    a, b, out = data
    vectors.add(a, b, out, out.numel())
    return out
