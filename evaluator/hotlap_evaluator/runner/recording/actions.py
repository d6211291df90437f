"""Reads launches, copies and fills from the driver's arguments and structures."""

import ctypes
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from hotlap_evaluator.exchange.cuda import DriverError, query
from hotlap_evaluator.exchange.recording import LAUNCH_ATTRIBUTES, MAX_UPLOAD_BYTES, Copy, Fill, Rows, Upload
from hotlap_evaluator.runner.recording import obstacles
from hotlap_evaluator.runner.recording.callbacks import DriverCall, read
from hotlap_evaluator.runner.recording.code import Function
from hotlap_evaluator.runner.recording.obstacles import NotRecordableError, unknown

LAUNCHES = ("cuLaunchKernel", "cuLaunchKernelEx", "cuLaunchCooperativeKernel")
_HOST, _DEVICE, _ARRAY, _EITHER = 1, 2, 3, 4  # CUmemorytype
_PLAIN_COPIES = {
    "cuMemcpy": (_EITHER, _EITHER),
    "cuMemcpyDtoD": (_DEVICE, _DEVICE),
    "cuMemcpyHtoD": (_HOST, _DEVICE),
    "cuMemcpyDtoH": (_DEVICE, _HOST),
}
_MEMORY_TYPE = 2  # CU_POINTER_ATTRIBUTE_MEMORY_TYPE
_BUFFER = 1  # CU_LAUNCH_PARAM_BUFFER_POINTER
_COOPERATIVE, _CLUSTERS, _EVENTS = 2, (4, 11), (7, 12)  # CUlaunchAttributeID
_ATTRIBUTE_BYTES = 72
COPY_3D = "NNNNIPPPPNN" * 2 + "NNN"
_VALUE_LAYOUTS = {"8": "B", "16": "H", "32": "I"}

Attributes = dict[int, tuple[int, int, int]]


class _End(NamedTuple):
    """A copy's source or target."""

    address: int
    pitch: int
    kind: int

    def is_on_gpu(self) -> bool:
        with suppress(DriverError):  # memory that the driver has never seen
            kind = (
                query("cuPointerGetAttribute", _MEMORY_TYPE, self.address)
                if self.kind == _EITHER
                else self.kind
            )
            return kind == _DEVICE
        return False


class RawLaunch(NamedTuple):
    """Its pointers hold only for as long as the driver's call lasts."""

    function: int
    geometry: Sequence[int]
    """The grid, the block and the bytes of shared memory."""
    parameters: int
    extra: int
    attributes: Attributes

    def arguments(self, function: Function) -> bytes:
        if self.extra and read(self.extra, "P")[0]:
            key, first, _, second = read(self.extra, "4P")
            buffer, size = (first, second) if key == _BUFFER else (second, first)
            return ctypes.string_at(buffer, read(size, "N")[0])
        places = function.parameters
        packed = bytearray(max((place.end for place in places), default=0))
        for place, value in zip(places, read(self.parameters, f"{len(places)}P"), strict=True):
            packed[place.start : place.end] = ctypes.string_at(value, place.size)
        return bytes(packed)


def function_of(call: DriverCall) -> int:
    return int(call.arguments("PP")[call.name == "cuLaunchKernelEx"])


def launch(call: DriverCall) -> tuple[RawLaunch, int]:
    """With its stream, as also below."""
    if call.name == "cuLaunchKernelEx":
        config, function, parameters, extra = call.arguments("4P")
        *geometry, stream, first, count = read(config, "7IPPI")
        entries = (read(first + index * _ATTRIBUTE_BYTES, "I4x3I") for index in range(count))
        given = {key: value for key, *value in entries}
        if given.keys() & _EVENTS:
            raise unknown("an event as a launch attribute")
        return RawLaunch(function, geometry, parameters, extra, attributes(given)), stream
    if call.name == "cuLaunchCooperativeKernel":
        function, *geometry, stream, parameters = call.arguments("P7IPP")
        return RawLaunch(function, geometry, parameters, 0, {_COOPERATIVE: (1, 0, 0)}), stream
    function, *geometry, stream, parameters, extra = call.arguments("P7IPPP")
    return RawLaunch(function, geometry, parameters, extra, {}), stream


def attributes(given: Mapping[int, Sequence[int]]) -> Attributes:
    """Priorities and windows of L2 are hints, and left out."""
    return {
        key: (x, y, z) if key in _CLUSTERS else (x, 0, 0)
        for key, (x, y, z) in given.items()
        if key in LAUNCH_ATTRIBUTES and x
    }


def copy(call: DriverCall) -> tuple[Copy | Upload | None, int]:
    name, stream = call.name.removesuffix("Async"), "P" * call.name.endswith("Async")
    if name in _PLAIN_COPIES:
        target, source, size, *rest = call.arguments(f"PPN{stream}")
        source_kind, target_kind = _PLAIN_COPIES[name]
        action = _copy(_End(source, 0, source_kind), _End(target, 0, target_kind), size, 1)
    elif name in ("cuMemcpy2D", "cuMemcpy2DUnaligned"):
        description, *rest = call.arguments(f"P{stream}")
        fields = read(description, "NNIPPPN" * 2 + "NN")
        action = _copy(_end(*fields[:7]), _end(*fields[7:14]), *fields[14:])
    elif name == "cuMemcpy3D":
        description, *rest = call.arguments(f"P{stream}")
        action = copy_3d(read(description, COPY_3D))
    else:
        raise unknown(f"`{call.name}`")
    return action, rest[0] if rest else 0


def copy_3d(fields: Sequence[Any]) -> Copy | Upload | None:
    width, height, depth = fields[22:]
    if depth > 1:
        raise unknown("a copy in three dimensions")
    source, target = (
        _end(x, y + z * rows, kind, host, device, array, pitch)
        for x, y, z, _, kind, host, device, array, _, pitch, rows in (fields[:11], fields[11:22])
    )
    return _copy(source, target, width, height)


def fill(call: DriverCall) -> tuple[Fill | None, int]:
    shape, stream = (
        call.name.removeprefix("cuMemsetD").removesuffix("Async"),
        "P" * call.name.endswith("Async"),
    )
    bits = shape.removeprefix("2D")
    if shape == bits:
        (target, value, count, *rest), pitch, height = (
            call.arguments(f"P{_VALUE_LAYOUTS[bits]}N{stream}"),
            0,
            1,
        )
    else:
        target, pitch, value, count, height, *rest = call.arguments(f"PN{_VALUE_LAYOUTS[bits]}NN{stream}")
    return fill_rows(target, pitch, value, int(bits) // 8, count, height), rest[0] if rest else 0


def fill_rows(target: int, pitch: int, value: int, value_bytes: Any, count: int, height: int) -> Fill | None:
    if not count * height:
        return None
    rows = Rows(start=target, width=count * value_bytes, height=height, pitch=pitch)
    return Fill(target=rows, value=value, value_bytes=value_bytes)


def _end(x: int, y: int, kind: int, host: int, device: int, array: int, pitch: int) -> _End:
    if kind == _ARRAY:
        raise unknown("a CUDA array")
    return _End((host if kind == _HOST else device) + y * pitch + x, pitch, kind)


def _copy(source: _End, target: _End, width: int, height: int) -> Copy | Upload | None:
    if not width * height:
        return None
    if not target.is_on_gpu():
        raise NotRecordableError(obstacles.READS_FROM_GPU)
    if source.is_on_gpu():
        rows = Rows(start=target.address, width=width, height=height, pitch=target.pitch)
        return Copy(target=rows, source=source.address, source_pitch=source.pitch)
    if height > 1 and not source.pitch == target.pitch == width:
        raise unknown("a strided copy from the host")
    if width * height > MAX_UPLOAD_BYTES:
        raise NotRecordableError(obstacles.LARGE_UPLOAD)
    return Upload(target=target.address, content=ctypes.string_at(source.address, width * height))
