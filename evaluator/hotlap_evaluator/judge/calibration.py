"""Two fixed kernels that show how fast a card is: one copies, and one multiplies and adds.

They are PTX, so that no version of torch or of a compiler changes them.
"""

import ctypes
import itertools
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from typing import Any

from hotlap_evaluator.exchange.cuda import call, driver
from hotlap_protocol.card import Calibration

_THREADS = 256
_COPIED_BYTES = 256 << 20  # more than any L2 holds
_BLOCKS_PER_MULTIPROCESSOR = 8
_LOOPS, _CHAINS, _LINKS = 512, 4, 8
_LAUNCHES = 8
_MOST_ROUNDS = 25
_SETTLED = 0.005

_FMAS = "".join(f"fma.rn.f32 %x{chain}, %x{chain}, %x{chain}, %c;\n" for chain in range(_CHAINS)) * _LINKS
_PTX = f"""
.version 6.0
.target sm_50
.address_size 64

.entry copy(.param .u64 source, .param .u64 target) {{
  .reg .b32 %block, %thread, %v<4>;
  .reg .b64 %offset, %address;
  mov.u32 %block, %ctaid.x;
  mov.u32 %thread, %tid.x;
  mad.lo.u32 %thread, %block, {_THREADS}, %thread;
  mul.wide.u32 %offset, %thread, 16;
  ld.param.u64 %address, [source];
  add.u64 %address, %address, %offset;
  ld.global.v4.b32 {{%v0, %v1, %v2, %v3}}, [%address];
  ld.param.u64 %address, [target];
  add.u64 %address, %address, %offset;
  st.global.v4.b32 [%address], {{%v0, %v1, %v2, %v3}};
}}

.entry multiply(.param .u64 source, .param .u64 target) {{
  .reg .f32 %c, %x<4>;
  .reg .b32 %left;
  .reg .b64 %address;
  .reg .pred %more;
  ld.param.u64 %address, [source];
  ld.global.v4.f32 {{%x0, %x1, %x2, %x3}}, [%address];
  mov.f32 %c, 0.125;
  mov.u32 %left, {_LOOPS};
again:
  {_FMAS}
  sub.u32 %left, %left, 1;
  setp.ne.u32 %more, %left, 0;
  @%more bra again;
  ld.param.u64 %address, [target];
  st.global.v4.f32 [%address], {{%x0, %x1, %x2, %x3}};
}}
"""


def calibrate() -> Calibration:
    """In the current context. It leaves no memory behind."""
    count = driver.CUdevice_attribute.CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
    multiprocessors = call(driver.cuDeviceGetAttribute(count, call(driver.cuCtxGetDevice())))
    blocks = multiprocessors * _BLOCKS_PER_MULTIPROCESSOR
    with ExitStack() as stack:
        memory = call(driver.cuMemAlloc(2 * _COPIED_BYTES))
        stack.callback(driver.cuMemFree, memory)
        call(driver.cuMemsetD32(memory, 0x3E000000, _COPIED_BYTES // 4))  # 0.125, where the chains converge
        arguments = ((int(memory), int(memory) + _COPIED_BYTES), (ctypes.c_uint64, ctypes.c_uint64))
        events = [call(driver.cuEventCreate(0)) for _ in range(_LAUNCHES + 1)]
        for event in events:
            stack.callback(driver.cuEventDestroy, event)

        def seconds(name: bytes, grid: int) -> float:
            kernel = call(driver.cuModuleGetFunction(_module(), name))
            for event in events:  # each launch hides the cost of the next, and the first is not timed
                call(driver.cuLaunchKernel(kernel, grid, 1, 1, _THREADS, 1, 1, 0, 0, arguments, 0))
                call(driver.cuEventRecord(event, 0))
            call(driver.cuEventSynchronize(events[-1]))
            return (
                min(float(call(driver.cuEventElapsedTime(*two))) for two in itertools.pairwise(events)) / 1e3
            )

        multiplying = _settled(lambda: seconds(b"multiply", blocks))
        copying = _settled(lambda: seconds(b"copy", _COPIED_BYTES // 16 // _THREADS))
    return Calibration(
        multiprocessors=multiprocessors,
        bytes_per_second=2 * _COPIED_BYTES / copying,
        flops=2 * _LOOPS * _CHAINS * _LINKS * blocks * _THREADS / multiplying,
    )


def _settled(measure: Callable[[], float]) -> float:
    """An idle card takes a while to reach its clocks."""
    best = measure()
    for _ in range(_MOST_ROUNDS):
        last, best = best, min(best, measure())
        if best > last * (1 - _SETTLED):
            break
    return best


@cache
def _module() -> Any:
    return call(driver.cuModuleLoadData(_PTX.encode() + b"\0"))
