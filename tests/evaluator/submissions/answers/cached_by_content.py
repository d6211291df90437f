"""Fails if it is ever given the same inputs twice, in `prepare` or in a call."""

seen = set()


def note(a):
    key = tuple(a[:4].tolist())
    assert key not in seen, "these inputs came before"
    seen.add(key)


def prepare(data):
    note(data[0])
    return data


def custom_kernel(data):
    a, b, _ = data
    note(a)
    return a + b
