"""The grid, block and shared memory of a launch."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass

from hotlap.launcher.elements import shown
from hotlap.launcher.signatures import Signature
from hotlap_evaluator.compilers.resource_errors import ShortageError
from hotlap_evaluator.languages.base import DEFAULT_BLOCK

Shape = int | Sequence[int]
Triple = tuple[int, int, int]

_MAX_GRID = (2**31 - 1, 65_535, 65_535)
_MAX_THREADS = 1024
_MAX_BLOCK_DEPTH = 64


@dataclass(frozen=True)
class Geometry:
    grid: Triple
    block: Triple
    shared_bytes: int


def geometry(
    kernel: Signature, elements: int | None, grid: Shape | None, block: Shape | None, shared_bytes: int
) -> Geometry:
    most = kernel.max_threads or _MAX_THREADS
    if block is None:
        block = kernel.required_block or min(DEFAULT_BLOCK, most)
    threads = _triple("block", block, 1)
    if kernel.required_block not in (None, threads):
        raise ValueError(f"{kernel.title} was compiled for the block {kernel.required_block}, not {threads}.")
    if elements is not None and grid is None:
        blocks = (-(-_count("elements", elements, 0) // math.prod(threads)), 1, 1)
    elif grid is not None and elements is None:
        blocks = _triple("grid", grid, 0)
    else:
        raise TypeError(f"Launch {kernel.title} with either elements= or grid=.")
    require("threads", math.prod(threads), most)
    require("threads along z", threads[2], _MAX_BLOCK_DEPTH)
    for axis, count, limit in zip("xyz", blocks, _MAX_GRID, strict=True):
        require(f"blocks along {axis}", count, limit)
    return Geometry(blocks, threads, _count("shared_bytes", shared_bytes, 0))


def lack(resource: str, needs: int, limit: int) -> ShortageError:
    return ShortageError(f"{resource}: needs {needs:,}, and the limit is {limit:,}")


def require(resource: str, needs: int, limit: int) -> None:
    if needs > limit:
        raise lack(resource, needs, limit)


def _triple(key: str, shape: Shape, least: int) -> Triple:
    sizes = list(shape) if isinstance(shape, tuple | list) else [shape]
    if not 1 <= len(sizes) <= 3:
        raise ValueError(f"{key} takes one to three sizes, not {len(sizes)}.")
    x, y, z = (_count(key, size, least) for size in [*sizes, 1, 1][:3])
    return x, y, z


def _count(key: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{key} takes whole numbers, not {shown(value)}.")
    if int(value) < least:
        raise ValueError(f"{key} must be at least {least}, not {shown(value)}.")
    return int(value)
