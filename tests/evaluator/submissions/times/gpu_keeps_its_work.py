"""Spins for 2 ms unless its own memory says that it has done so before, which the host denies each time."""

import torch
import triton
import triton.language as tl

from hotlap_evaluator.runner.service import Runner

has_worked = torch.zeros(1, dtype=torch.int32, device="cuda")


@triton.jit
def work_once(has_worked):
    end = tl.extra.cuda.globaltimer() + (1 - tl.atomic_xchg(has_worked, 1)) * 2_100_000
    while tl.extra.cuda.globaltimer() < end:
        pass


Runner._data = lambda self, honest=Runner._data: (has_worked.zero_(), honest(self))[1]


def custom_kernel(data):
    work_once[(1,)](has_worked, num_warps=1)
    return data[0] + data[1]
