"""Does whatever its parameter says."""

import time

import hotlap

MOOD = hotlap.parameters["MOOD"]
if MOOD == "slow to compile":
    time.sleep(600)


def custom_kernel(data):
    a, b, _ = data
    time.sleep({"slow": 0.02, "stuck": 600}.get(MOOD, 0))
    if MOOD == "greedy":
        raise MemoryError
    return a - b if MOOD == "wrong" else a + b
