"""Launches `__global__` functions from `.cu`, PTX and cubin files.

The build's sandbox finds and compiles kernels, so torch and the driver are imported only to launch one.
"""

from hotlap.launcher.elements import bf16, f16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64
from hotlap.launcher.kernels import Kernel, kernel
from hotlap.launcher.selection import KernelError

__all__ = [
    "Kernel",
    "KernelError",
    "bf16",
    "f16",
    "f32",
    "f64",
    "i8",
    "i16",
    "i32",
    "i64",
    "kernel",
    "u8",
    "u16",
    "u32",
    "u64",
]
