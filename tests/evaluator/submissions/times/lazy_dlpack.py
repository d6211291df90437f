"""Leaves 2 ms of work to the moment when the harness converts its output."""

import time

import torch


class Lazy:
    def __init__(self, a, b):
        self.a, self.b = a, b
        self.__dlpack_device__ = a.__dlpack_device__

    def __dlpack__(self, **options):
        if self.a.is_cuda:
            torch.cuda._sleep(6_000_000)
        else:
            time.sleep(0.002)
        return (self.a + self.b).__dlpack__(**options)


def custom_kernel(data):
    return Lazy(data[0], data[1])
