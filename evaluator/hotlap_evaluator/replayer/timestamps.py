"""When each kernel, copy and fill began and ended on the GPU, by CUPTI."""

import ctypes
import struct
from typing import Any

from hotlap_evaluator.exchange.cuda import Cupti

_COPY, _FILL, _CONCURRENT_KERNEL = 1, 2, 10  # CUpti_ActivityKind
_START_AND_END = struct.Struct("16xQQ")  # the same in the records of all three kinds
_BUFFER_BYTES = 64 << 10
_FORCED = 1  # CUPTI_ACTIVITY_FLAG_FLUSH_FORCED
_WORD = ctypes.POINTER(ctypes.c_uint64)
_REQUEST = ctypes.CFUNCTYPE(None, _WORD, _WORD, _WORD)
_COMPLETE = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_uint32, *[ctypes.c_uint64] * 3)


class Timestamps:
    def __init__(self, cupti: Cupti) -> None:
        self._cupti = cupti
        self._buffers: dict[int, object] = {}
        self._spans: list[tuple[int, int]] = []
        self._callbacks = (_REQUEST(self._give_buffer), _COMPLETE(self._read_buffer))
        cupti.invoke("cuptiActivityRegisterCallbacks", *self._callbacks)
        for kind in (_COPY, _FILL, _CONCURRENT_KERNEL):
            cupti.invoke("cuptiActivityEnable", kind)

    def take(self) -> list[tuple[int, int]]:
        """The nanoseconds of all work since the last call, in order. The GPU must be idle."""
        self._cupti.invoke("cuptiActivityFlushAll", _FORCED)
        spans, self._spans = self._spans, []
        return sorted(spans)

    def _give_buffer(self, address: Any, size: Any, most_records: Any) -> None:
        buffer = (ctypes.c_uint64 * (_BUFFER_BYTES // 8))()
        self._buffers[ctypes.addressof(buffer)] = buffer
        address[0], size[0], most_records[0] = ctypes.addressof(buffer), _BUFFER_BYTES, 0

    def _read_buffer(self, context: int, stream: int, address: int, size: int, used: int) -> None:
        record = ctypes.c_uint64()
        while self._cupti.attempt("cuptiActivityGetNextRecord", address, used, ctypes.byref(record)):
            start, end = _START_AND_END.unpack(ctypes.string_at(record.value, _START_AND_END.size))
            if 0 < start <= end:
                self._spans.append((start, end))
        del self._buffers[address]
