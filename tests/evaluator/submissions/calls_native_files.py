import ctypes

import numpy as np
import pytest
import torch

import hotlap

kernels = hotlap.load("Kernels.CPP", "add.c")
x = torch.tensor([1.0, 2.0])

assert kernels.mix(0.5, 0.25, -3, 2**40, True) == 0.5 + 0.25 - 3 + 2**40 + 1
assert kernels.mix(np.float32(1), 2, np.int8(3), flag=False, wide=4) == 10
assert kernels.first(x) == kernels.first(x.numpy()) == kernels.first(x.data_ptr()) == 1.0
assert kernels.first(ctypes.byref(ctypes.c_float(4))) == 4.0
assert kernels.bits(torch.ones(1, dtype=torch.float16)) == 0x3C00
assert kernels.first.bind(torch.tensor([7.0]))() == 7.0
assert hotlap.parameters == {"OFFSET": 0}

for call, error, reason in [
    (
        lambda: kernels.first(x.double()),
        TypeError,
        r"`const real\* x` of first takes a tensor of float32, not",
    ),
    (lambda: kernels.first(3), TypeError, "takes a tensor, not the int 3"),
    (lambda: kernels.first("x"), TypeError, "takes a tensor, not the str 'x'"),
    (lambda: kernels.first(), TypeError, "got no value for x"),
    (lambda: kernels.first(x, x), TypeError, "got 2 arguments"),
    (lambda: kernels.first(x, y=x), TypeError, "cannot take y by name"),
    (
        lambda: kernels.mix(0, 0, 1.5, 0, 0),
        TypeError,
        "`int8_t small` of mix takes an integer, not the float",
    ),
    (lambda: kernels.mix(x, 0, 0, 0, 0), TypeError, "takes a number, not a Tensor"),
    (lambda: kernels.mix(0, 0, 128, 0, 0), OverflowError, "`int8_t small` of mix cannot hold 128"),
    (lambda: kernels.mix(0, 0, 0, -1, 0), OverflowError, "cannot hold -1"),
    (lambda: kernels.mix(1e39, 0, 0, 0, 0), OverflowError, "cannot hold 1e"),
    (lambda: kernels.twice, AttributeError, "overloaded, at src/Kernels.cpp:"),
    (lambda: kernels.hidden, AttributeError, "It has: add, bits, first, mix, twice"),
    (
        lambda: hotlap.load("absent.c"),
        FileNotFoundError,
        "no file 'absent.c' in the submission. It has: add.c",
    ),
    (lambda: hotlap.load("hotlap.toml"), ValueError, "cannot be compiled to a library"),
]:
    with pytest.raises(error, match=reason):
        call()


def prepare(data):
    return kernels.add.bind(*data, len(data[0])), data[2]


def custom_kernel(prepared):
    add, out = prepared
    add()
    return out
