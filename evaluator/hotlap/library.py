"""Native files beside a Python entry."""

import os
from pathlib import Path

from hotlap_evaluator.compilers.calls import NativeFunction
from hotlap_evaluator.compilers.context import CompileContext
from hotlap_evaluator.compilers.exports import Function, exports_of
from hotlap_evaluator.loading.libraries import library_of


class Library:
    """Its attributes are the functions of its files."""

    def __init__(self, path: Path, files: str) -> None:
        self.__path = path
        self.__files = files
        self.__exports = exports_of(path)

    def __getattr__(self, name: str) -> NativeFunction:
        if name.startswith(("__", "_Library__")):
            raise AttributeError(name)
        described = self.__describe(name)
        try:
            function = NativeFunction(self.__path, described)
        except AttributeError:
            raise AttributeError(f"{self.__files} exports no function {name}.") from None
        setattr(self, name, function)
        return function

    def __describe(self, name: str) -> Function:
        if self.__exports is None:
            return Function(name=name, symbol=name)
        named = self.__exports.named(name)
        functions = [function for function in named if not function.is_kernel]
        functions = [function for function in functions if function.symbol == name] or functions
        if len(functions) == 1:
            return functions[0]
        if functions:
            places = " and ".join(function.place for function in functions)
            raise AttributeError(f'{name} is overloaded, at {places}. Mark the one to call extern "C".')
        if named:
            raise AttributeError(
                f"{name} is a __global__ kernel. Launch it with hotlap.kernel, or from a host function."
            )
        known = ", ".join(sorted({found.name for found in self.__exports.functions if not found.is_kernel}))
        raise AttributeError(
            f"{self.__files} has no function {name} that is not static, a template or in a namespace. "
            f"It has: {known or 'none'}."
        )


_loaded: dict[tuple[object, ...], Library] = {}


def load(file: str | os.PathLike[str], *more: str | os.PathLike[str]) -> Library:
    """The functions of one source file, or of several that are linked together."""
    context = CompileContext.current()
    sources = [context.source(name) for name in (file, *more)]
    key = tuple((source, source.stat().st_mtime_ns) for source in sources)
    if key not in _loaded:
        _loaded[key] = Library(library_of(sources, context), ", ".join(source.name for source in sources))
    return _loaded[key]
