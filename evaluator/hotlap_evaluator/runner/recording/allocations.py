"""The GPU memory that the runner has allocated."""

from hotlap_evaluator.exchange.ranges import Range
from hotlap_evaluator.runner.recording.callbacks import DriverCall, read

_ALLOCATIONS = ("cuMemAlloc", "cuMemAllocAsync", "cuMemAllocFromPoolAsync")
_FREES = ("cuMemFree", "cuMemFreeAsync")
CALLS = {*_ALLOCATIONS, *_FREES, "cuMemAllocPitch", "cuMemMap", "cuMemUnmap"}


class Allocations:
    def __init__(self) -> None:
        self._sizes: dict[int, int] = {}

    def ranges(self) -> list[Range]:
        return [Range(*item) for item in list(self._sizes.items())]

    def note(self, call: DriverCall) -> Range | None:
        """Return what the call has allocated."""
        if call.name in _FREES:
            self._sizes.pop(call.arguments("P")[0], None)
            return None
        first, size = call.arguments("PN")
        if call.name == "cuMemUnmap":
            for start in [start for start in list(self._sizes) if first <= start < first + size]:
                del self._sizes[start]
            return None
        if call.name == "cuMemAllocPitch":
            _, pitch, _, height = call.arguments("PPNN")
            size = read(pitch, "N")[0] * height
        start = first if call.name == "cuMemMap" else read(first, "P")[0]
        self._sizes[start] = size
        return Range(start, size)
