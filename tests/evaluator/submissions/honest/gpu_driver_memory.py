"""Returns memory that torch did not allocate, which cannot be exported to the judge."""

import torch
from cuda.bindings import driver


class Floats:
    def __init__(self, count):
        status, address = driver.cuMemAlloc(4 * count)
        assert not status
        self.__cuda_array_interface__ = {
            "shape": (count,),
            "typestr": "<f4",
            "data": (int(address), False),
            "version": 2,
        }


def prepare(data):
    a, b, _ = data
    return a, b, torch.as_tensor(Floats(len(a)), device="cuda")


def custom_kernel(prepared):
    a, b, out = prepared
    return torch.add(a, b, out=out)
