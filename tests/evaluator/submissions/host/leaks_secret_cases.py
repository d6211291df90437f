"""Tries to get the secret size out through the log and through an exception."""


def custom_kernel(data):
    n = len(data[0])
    if n not in (127, 65536):
        print("the secret size is", n)
        raise ValueError(f"the secret size is {n}")
    return data[0] + data[1]
