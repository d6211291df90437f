"""Gives up on one set of inputs, by returning more than the judge has room for."""

given_up = []


def custom_kernel(data):
    a, b, _ = data
    if len(a) > 1000 and not given_up:
        given_up.append(a[:4].tolist())
    return a.new_zeros(1 << 20) if a[:4].tolist() in given_up else a + b
