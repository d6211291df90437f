"""Blocks of GPU memory that pass between processes as file descriptors. The replayer has no torch."""

from hotlap_evaluator.exchange.cuda import call, driver
from hotlap_evaluator.exchange.ranges import Range

ALIGNMENT = 512
BLOCK_BYTES = 2 << 20
"""The size and address of every block are multiples of this."""
_FD_HANDLE = driver.CUmemAllocationHandleType.CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR


def round_up(size: int, step: int = ALIGNMENT) -> int:
    return -(-size // step) * step


def whole_blocks(place: Range) -> Range:
    start = place.start // BLOCK_BYTES * BLOCK_BYTES
    return Range(start, round_up(place.end, BLOCK_BYTES) - start)


def create(size: int) -> object:
    properties = driver.CUmemAllocationProp()
    properties.type = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    properties.location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    properties.requestedHandleTypes = _FD_HANDLE
    return call(driver.cuMemCreate(size, properties, 0))


def can_export(handle: int) -> bool:
    properties = call(driver.cuMemGetAllocationPropertiesFromHandle(handle))
    return bool(int(properties.requestedHandleTypes) & int(_FD_HANDLE))


def to_fd(handle: object) -> int:
    return int(call(driver.cuMemExportToShareableHandle(handle, _FD_HANDLE, 0)))


def from_fd(fd: int) -> object:
    return call(driver.cuMemImportFromShareableHandle(fd, _FD_HANDLE))


def map_at(address: int, size: int, handle: object) -> None:
    """The address must be reserved. The mapping takes the handle over."""
    try:
        call(driver.cuMemMap(address, size, 0, handle, 0))
    finally:
        driver.cuMemRelease(handle)
    access = driver.CUmemAccessDesc()
    access.location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
    access.flags = driver.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
    call(driver.cuMemSetAccess(address, size, [access], 1))
