"""Reads the nodes of the submission's own CUDA graphs."""

import ctypes
import struct
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from graphlib import TopologicalSorter
from typing import NamedTuple

from hotlap_evaluator.exchange.cuda import DriverError, invoke, query
from hotlap_evaluator.exchange.recording import LAUNCH_ATTRIBUTES, PROGRAMMATIC, Copy, Fill, Upload
from hotlap_evaluator.runner.recording import actions, obstacles
from hotlap_evaluator.runner.recording.actions import RawLaunch
from hotlap_evaluator.runner.recording.callbacks import DriverCall, read
from hotlap_evaluator.runner.recording.obstacles import NotRecordableError, unknown

_KERNEL, _COPY, _FILL, _CHILD, _ONLY_ORDER = 0, 1, 2, 4, (5, 6, 7)  # CUgraphNodeType
_PROGRAMMATIC_EDGE = 1
_UNREADABLE = "a CUDA graph with conditional, host or allocation nodes"


def is_graph_change(name: str) -> bool:
    return (
        name.startswith(("cuGraphInstantiate", "cuGraphExec", "cuGraphNodeSetEnabled")) and "Get" not in name
    )


class Node(NamedTuple):
    handle: int
    after: list[int]
    work: RawLaunch | Copy | Upload | Fill | int | None
    """A number is a child graph."""


class Graphs:
    """An instantiated graph cannot be read, so each has a copy of the graph that it was made from."""

    def __init__(self) -> None:
        self._copies: dict[int, int] = {}
        self._changed: set[int] = set()

    def note(self, call: DriverCall) -> None:
        instance, graph = call.arguments("PP")
        if is_new := call.name.startswith("cuGraphInstantiate"):
            (instance,) = read(instance, "P")
        if old := self._copies.pop(instance, None):
            invoke("cuGraphDestroy", old)
        self._changed.discard(instance)
        if is_new or call.name == "cuGraphExecUpdate":
            with suppress(DriverError):
                self._copies[instance] = query("cuGraphClone", graph)
        else:
            self._changed.add(instance)

    def source_of(self, instance: int) -> int:
        if instance in self._changed:
            raise NotRecordableError(obstacles.CHANGES_GRAPH)
        if instance not in self._copies:
            raise unknown(_UNREADABLE)
        return self._copies[instance]


def nodes_of(graph: int) -> Iterator[Node]:
    """Each comes after those that it depends on."""
    count = ctypes.c_size_t()
    invoke("cuGraphGetNodes", graph, None, ctypes.byref(count))
    handles = (ctypes.c_uint64 * count.value)()
    if count:
        invoke("cuGraphGetNodes", graph, handles, ctypes.byref(count))
    invoke("cuGraphGetEdges_v2", graph, None, None, None, ctypes.byref(count))
    sources, targets, kinds = ((ctypes.c_uint64 * count.value)() for _ in range(3))
    if count:
        invoke("cuGraphGetEdges_v2", graph, sources, targets, kinds, ctypes.byref(count))
    after: dict[int, list[int]] = {handle: [] for handle in handles}
    is_early: dict[int, bool] = defaultdict(bool)
    for source, target, kind in zip(sources, targets, kinds, strict=True):
        after[target].append(source)
        is_early[target] |= kind >> 16 & 0xFF == _PROGRAMMATIC_EDGE
    for handle in TopologicalSorter(after).static_order():
        yield Node(handle, after[handle], _work(handle, is_early[handle]))


def _work(node: int, is_programmatic: bool) -> RawLaunch | Copy | Upload | Fill | int | None:
    kind, fields = ctypes.c_int(), ctypes.create_string_buffer(256)
    invoke("cuGraphNodeGetType", node, ctypes.byref(kind))
    if kind.value == _KERNEL:
        invoke("cuGraphKernelNodeGetParams_v2", node, fields)
        function, *geometry, parameters, extra, kernel = struct.unpack_from("P7IPPP", fields)
        given = {key: _attribute(node, key) for key in LAUNCH_ATTRIBUTES if key != PROGRAMMATIC}
        attributes = actions.attributes(given | {PROGRAMMATIC: (int(is_programmatic), 0, 0)})
        return RawLaunch(function or kernel, geometry, parameters, extra, attributes)
    if kind.value == _COPY:
        invoke("cuGraphMemcpyNodeGetParams", node, fields)
        return actions.copy_3d(struct.unpack_from(actions.COPY_3D, fields))
    if kind.value == _FILL:
        invoke("cuGraphMemsetNodeGetParams", node, fields)
        return actions.fill_rows(*struct.unpack_from("PNIINN", fields))
    if kind.value == _CHILD:
        child = ctypes.c_uint64()
        invoke("cuGraphChildGraphNodeGetGraph", node, ctypes.byref(child))
        return child.value
    if kind.value in _ONLY_ORDER:
        return None
    raise unknown(_UNREADABLE)


def _attribute(node: int, key: int) -> tuple[int, ...]:
    value = ctypes.create_string_buffer(64)
    with suppress(DriverError):  # an older driver or card
        invoke("cuGraphKernelNodeGetAttribute", node, key, value)
    x, y, z = struct.unpack_from("3i", value)
    return max(x, 0), y, z
