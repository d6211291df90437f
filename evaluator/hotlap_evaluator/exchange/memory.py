"""Memory that the judge makes and both processes map, on the host or on the GPU."""

import fcntl
import mmap
import os
import weakref
from collections.abc import Sequence

import torch

from hotlap_evaluator.exchange.cuda import call, driver
from hotlap_protocol.hardware import DeviceKind

ALIGNMENT = 512
_FD_HANDLE = driver.CUmemAllocationHandleType.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR


def round_up(size: int, step: int = ALIGNMENT) -> int:
    return -(-size // step) * step


def host_file(size: int) -> int:
    """Sealed, since a runner that could shrink it would crash the judge."""
    fd = os.memfd_create("hotlap", os.MFD_CLOEXEC | os.MFD_ALLOW_SEALING)
    os.ftruncate(fd, size)
    fcntl.fcntl(fd, fcntl.F_ADD_SEALS, fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_SEAL)
    return fd


def create(device: DeviceKind, at_least: int) -> tuple[torch.Tensor, int]:
    """Return new bytes, and the descriptor by which another process maps them."""
    if device == "cpu":
        size = round_up(max(at_least, 1), mmap.PAGESIZE)
        fd = host_file(size)
        return attach(device, fd, size), fd
    properties = driver.CUmemAllocationProp()
    properties.type = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    properties.location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    properties.requestedHandleTypes = _FD_HANDLE
    size = round_up(max(at_least, 1), call(driver.cuMemGetAllocationGranularity(properties, 0)))
    handle = call(driver.cuMemCreate(size, properties, 0))
    fd = export(handle)
    return join_blocks([(handle, size)]), fd


def attach(device: DeviceKind, fd: int, size: int) -> torch.Tensor:
    """Map shared bytes. They stay mapped for as long as any tensor views them."""
    if device == "cpu":
        mapping = mmap.mmap(fd, size, flags=mmap.MAP_SHARED | mmap.MAP_POPULATE)
        return torch.frombuffer(mapping, dtype=torch.uint8)
    return join_blocks([(import_block(fd), size)])


def can_export(handle: int) -> bool:
    properties = call(driver.cuMemGetAllocationPropertiesFromHandle(handle))
    return bool(int(properties.requestedHandleTypes) & int(_FD_HANDLE))


def export(handle: object) -> int:
    return int(call(driver.cuMemExportToShareableHandle(handle, _FD_HANDLE, 0)))


def import_block(fd: int) -> object:
    return call(driver.cuMemImportFromShareableHandle(fd, _FD_HANDLE))


def join_blocks(blocks: Sequence[tuple[object, int]]) -> torch.Tensor:
    """Map handles of these sizes one after the other. The mapping takes them over."""
    return torch.as_tensor(_DeviceMapping(blocks), device="cuda")


class _DeviceMapping:
    def __init__(self, blocks: Sequence[tuple[object, int]]) -> None:
        size = sum(block_size for _, block_size in blocks)
        address = end = int(call(driver.cuMemAddressReserve(size, 0, 0, 0)))
        for handle, block_size in blocks:
            call(driver.cuMemMap(end, block_size, 0, handle, 0))
            call(driver.cuMemRelease(handle))  # the mapping now holds the memory
            end += block_size
        weakref.finalize(self, _unmap, address, size).atexit = False
        access = driver.CUmemAccessDesc()
        access.location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
        access.flags = driver.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
        call(driver.cuMemSetAccess(address, size, [access], 1))
        self.__cuda_array_interface__ = {
            "shape": (size,),
            "typestr": "|u1",
            "data": (address, False),
            "version": 3,
        }


def _unmap(address: int, size: int) -> None:
    driver.cuMemUnmap(address, size)
    driver.cuMemAddressFree(address, size)
