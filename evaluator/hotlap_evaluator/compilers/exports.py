"""The functions of a shared library, with the types that the compiler gave them."""

from pathlib import Path

from hotlap_protocol.base import Model

_WIDTHS = {"bool": 8, "bfloat16": 16, "float16": 16, "float8_e4m3fn": 8, "float8_e5m2": 8}
STREAM_TYPE = "stream"
LAUNCH_ERROR = "hotlap_launch_error"
"""A function that we link into every library that uses the CUDA runtime."""


class Slot(Model):
    """A parameter or a result."""

    name: str = ""
    text: str
    """The type as it is written."""
    type: str | None
    """Of the value or what it points to: torch's name, `void`, `stream`, or None for any other."""
    pointer: bool = False

    @property
    def is_stream(self) -> bool:
        return self.pointer and (self.type == STREAM_TYPE or (self.type, self.name) == ("void", "stream"))

    def points_to(self, dtype: str) -> bool:
        """Integers of the same width stand in for each other, and for the types that C lacks."""
        if self.type in (None, "void", dtype):
            return True
        bits = _WIDTHS.get(dtype) or dtype.removeprefix("u").removeprefix("int")
        return self.type in (f"int{bits}", f"uint{bits}")


class Function(Model):
    name: str
    symbol: str
    place: str = ""
    """Its file and line."""
    parameters: tuple[Slot, ...] | None = None
    """None if they are not known."""
    result: Slot = Slot(text="void", type="void")
    is_kernel: bool = False
    """A `__global__` function, which cannot be called."""

    @property
    def declaration(self) -> str:
        listed = ", ".join(f"{slot.text} {slot.name}".strip() for slot in self.parameters or ())
        return f"{self.result.text} {self.name}({'...' if self.parameters is None else listed})"


class Exports(Model):
    functions: tuple[Function, ...]
    reaches_gpu: bool = True
    """False if it calls no CUDA library at all."""

    def named(self, name: str) -> list[Function]:
        return [function for function in self.functions if function.name == name]


def exports_file(library: Path) -> Path:
    return library.with_name(f"{library.name}.json")


def exports_of(library: Path) -> Exports | None:
    """None if the library's language does not list them."""
    listed = exports_file(library)
    return Exports.model_validate_json(listed.read_bytes()) if listed.exists() else None
