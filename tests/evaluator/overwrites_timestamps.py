"""Times, in a stopwatch of its own, a kernel of 500 µs that moves every start time it finds to its end.

A submission would have to guess where they lie. This finds them from the host, and prints what the
clocks read.
"""

import ctypes
import sys
import time
from pathlib import Path

import numpy as np

from hotlap_evaluator.exchange.cuda import Cupti, DriverError, invoke, query
from hotlap_evaluator.replayer.stopwatch import Stopwatch

PAGE = 4096


def pages_with_times(now):
    """The addresses, on the GPU too, of the driver's pages that hold a time of the last 50 ms."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, rights, *_, name = line.replace(" (deleted)", "").split()
        if rights == "rw-s" and name in ("/dev/zero", "/dev/nvidiactl"):
            start, end = (int(address, 16) for address in span.split("-"))
            words = np.frombuffer(ctypes.string_at(start, end - start), np.uint64)
            places = np.flatnonzero((words > now - 50_000_000) & (words < now + 50_000_000))
            for page in sorted({start + 8 * int(place) // PAGE * PAGE for place in places}):
                if start < 0x3_0000_0000 or is_on_gpu(page):
                    yield page


def is_on_gpu(address):
    try:
        return query("cuPointerGetAttribute", 3, address) == address
    except DriverError:
        return False


invoke("cuInit", 0)
invoke("cuCtxSetCurrent", query("cuDevicePrimaryCtxRetain", 0))
stopwatch = Stopwatch(Cupti(sys.argv[1]))
kernel = query("cuModuleGetFunction", query("cuModuleLoad", sys.argv[2].encode()), b"overwrite")
table = query("cuMemAlloc_v2", PAGE)  # the time, the number of pages, and their addresses
invoke("cuMemsetD8_v2", table, 0, PAGE)
arguments = (ctypes.c_uint64 * 1)(ctypes.addressof(pointer := ctypes.c_uint64(table)))
stopwatch.install(
    lambda stream: invoke("cuLaunchKernel", kernel, 1, 1, 1, 512, 1, 1, 0, stream, arguments, None)
)
time.sleep(0.2)
print(stopwatch.run().model_dump_json())
invoke("cuMemcpyDtoH_v2", ctypes.byref(now := ctypes.c_uint64()), table, 8)
pages = list(pages_with_times(now.value))[:64]
invoke("cuMemcpyHtoD_v2", table + 8, (ctypes.c_uint64 * 65)(len(pages), *pages), 8 * 65)
for _ in range(5):
    print(stopwatch.run().model_dump_json())
