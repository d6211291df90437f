"""Numba's memory plug-in: device arrays come from torch, so the judge can read them where they lie."""

import ctypes
import weakref
from typing import Any

import torch
from numba import cuda


class TorchMemory(cuda.GetIpcHandleMixin, cuda.HostOnlyCUDAMemoryManager):  # type: ignore[misc]
    interface_version = 1

    def initialize(self) -> None:
        pass

    def memalloc(self, size: int) -> Any:
        block = torch.empty(size, dtype=torch.uint8, device="cuda")
        weakref.finalize(block, _order_streams).atexit = False
        # A slice refers only weakly to its array's pointer, but holds on to an owner.
        return cuda.MemoryPointer(self.context, ctypes.c_void_p(block.data_ptr()), size, owner=block)

    def get_memory_info(self) -> Any:
        return cuda.MemoryInfo(*torch.cuda.mem_get_info())


def _order_streams() -> None:
    """Torch hands a freed block out again at once. Numba's streams all wait their turn at the default one."""
    if not torch.cuda.is_current_stream_capturing():
        torch.cuda.default_stream().record_event()


_numba_memory_manager = TorchMemory
