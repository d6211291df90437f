"""Which cubin each of the driver's function handles comes from."""

import ctypes
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from hotlap_evaluator.exchange.cuda import DriverError, parameters_of, query
from hotlap_evaluator.exchange.ranges import Range
from hotlap_evaluator.runner.recording.callbacks import DriverCall
from hotlap_evaluator.runner.recording.elf import variable_names
from hotlap_evaluator.runner.recording.obstacles import unknown

_PLACE_OF_HANDLE = {
    "cuFuncSetAttribute": 0,
    "cuFuncGetAttribute": 2,
    "cuKernelSetAttribute": 1,
    "cuKernelGetAttribute": 2,
    "cuKernelGetFunction": 1,
}
"""In words. These load a kernel's module if nothing else has."""
_LOADS = (
    "cuModuleLoad",
    "cuModuleLoadData",
    "cuModuleLoadDataEx",
    "cuModuleLoadFatBinary",
    "cuLibraryGetModule",
)
_UNLOADS = ("cuModuleUnload", "cuLibraryUnload")
_CACHE_CONFIGS = ("cuFuncSetCacheConfig", "cuKernelSetCacheConfig")
CALLS = {*_PLACE_OF_HANDLE, *_LOADS, *_UNLOADS, *_CACHE_CONFIGS}


@dataclass(eq=False)
class Module:
    handle: int
    cubin: bytes

    @cached_property
    def variables(self) -> dict[str, Range]:
        found, size = {}, ctypes.c_size_t()
        for name in variable_names(self.cubin):
            with suppress(DriverError):  # a kernel's shared memory, say
                address = query("cuModuleGetGlobal_v2", ctypes.byref(size), self.handle, name.encode())
                found[name] = Range(address, size.value)
        return found


@dataclass(eq=False)
class Function:
    handle: int
    name: str
    module: Module

    @cached_property
    def parameters(self) -> list[Range]:
        return parameters_of(self.handle)


class Code:
    """CUPTI hands over each cubin as it is loaded, but does not say as which module."""

    def __init__(self) -> None:
        self._unclaimed: list[bytes] = []
        self._just_loaded = False
        self._modules: dict[int, Module] = {}
        self._functions: dict[int, Function] = {}
        self.cache_configs: dict[int, int] = {}
        """By a function's handle. The driver has no way to ask for them."""

    def add_cubin(self, cubin: bytes) -> None:
        self._unclaimed.append(cubin)
        self._just_loaded = True

    def note(self, call: DriverCall) -> None:
        """Claim a cubin as early as possible, since several may hold kernels of one name."""
        if call.name in _UNLOADS:
            self._functions.clear()
        elif call.name in _CACHE_CONFIGS:
            handle, config = call.arguments("Pi")
            self.cache_configs[self.function(handle).handle] = config
        elif self._just_loaded and call.name in _LOADS:
            handle = ctypes.c_uint64.from_address(call.arguments("P")[0]).value
            self._modules[handle] = Module(handle, self._unclaimed.pop())
        elif self._just_loaded and call.name in _PLACE_OF_HANDLE:
            self.function(call.arguments(f"{_PLACE_OF_HANDLE[call.name] + 1}P")[-1])
        self._just_loaded = False

    def function(self, handle: int) -> Function:
        """`handle` is a `CUfunction` or a `CUkernel`."""
        if handle not in self._functions:
            try:
                own, name = handle, query("cuFuncGetName", handle)
            except DriverError:
                own = query("cuKernelGetFunction", handle)
                name = query("cuFuncGetName", own)
            if own not in self._functions:
                text = ctypes.string_at(name)
                self._functions[own] = Function(own, text.decode(), self._module(own, text))
            self._functions[handle] = self._functions[own]
        self._just_loaded = False
        return self._functions[handle]

    def _module(self, function: int, name: bytes) -> Module:
        """The newest cubin that holds the name, unless the module is known and holds it."""
        handle, symbol = query("cuFuncGetModule", function), name + b"\0"
        known = self._modules.get(handle)
        is_new = self._just_loaded and symbol in self._unclaimed[-1]  # the driver reuses handles
        if known is not None and not is_new and symbol in known.cubin:
            return known
        for place in reversed(range(len(self._unclaimed))):
            if symbol in self._unclaimed[place]:
                self._modules[handle] = Module(handle, self._unclaimed.pop(place))
                return self._modules[handle]
        raise unknown("a kernel whose code CUPTI does not show")
