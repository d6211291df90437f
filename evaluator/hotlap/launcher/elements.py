"""The types of tensor elements and of scalar arguments."""

import numbers
import struct
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, repr=False)
class Element:
    """Calling one makes a typed argument: `u32(7)`."""

    name: str
    dtype: str
    """As torch and NumPy call it."""
    code: str
    """For `struct`."""
    spellings: tuple[str, ...]
    """In C++. A template is instantiated with the first."""

    def __call__(self, value: float) -> "Scalar":
        try:
            return Scalar(self, value, self.pack(value))
        except (TypeError, OverflowError) as error:
            raise type(error)(f"hotlap.{self} {error}.") from None

    def __repr__(self) -> str:
        return self.name

    @property
    def size(self) -> int:
        return struct.calcsize(f"<{self.code}")

    @property
    def floating(self) -> bool:
        return "float" in self.dtype

    def pack(self, value: Any) -> bytes:
        if not issubclass(type(value), numbers.Real if self.floating else numbers.Integral):
            raise TypeError(f"takes {'a number' if self.floating else 'an integer'}, not {shown(value)}")
        if self.floating:
            try:
                return _bfloat16(float(value)) if self is bf16 else struct.pack(f"<{self.code}", float(value))
            except OverflowError:
                raise OverflowError(f"cannot hold {shown(value)}") from None
        bits = 1 if self is boolean else 8 * self.size
        low = -(1 << bits - 1) if self.name.startswith("i") else 0
        if not low <= int(value) < low + (1 << bits):
            raise OverflowError(f"holds {low} to {low + (1 << bits) - 1}, not {shown(value)}")
        return struct.pack(f"<{self.code}", int(value))


@dataclass(frozen=True, repr=False)
class Scalar:
    element: Element
    value: float
    packed: bytes

    def __repr__(self) -> str:
        return f"{self.element}({self.value})"


u8 = Element("u8", "uint8", "B", ("unsigned char",))
u16 = Element("u16", "uint16", "H", ("unsigned short",))
u32 = Element("u32", "uint32", "I", ("unsigned int",))
u64 = Element("u64", "uint64", "Q", ("unsigned long", "unsigned long long"))
i8 = Element("i8", "int8", "b", ("signed char", "char"))
i16 = Element("i16", "int16", "h", ("short",))
i32 = Element("i32", "int32", "i", ("int",))
i64 = Element("i64", "int64", "q", ("long", "long long"))
f16 = Element("f16", "float16", "e", ("__half",))
bf16 = Element("bf16", "bfloat16", "H", ("__nv_bfloat16",))
f32 = Element("f32", "float32", "f", ("float",))
f64 = Element("f64", "float64", "d", ("double",))
boolean = Element("bool", "bool", "?", ("bool",))

ELEMENTS = (u8, u16, u32, u64, i8, i16, i32, i64, f16, bf16, f32, f64, boolean)
BY_NAME = {name: each for each in ELEMENTS for name in (each.name, each.dtype, *each.spellings)} | {
    "half": f16
}
BY_SPELLING = {name: each for each in ELEMENTS for name in each.spellings}


def shown(value: object) -> str:
    """For an error message."""
    if isinstance(value, Scalar) or value is None:
        return repr(value)
    if isinstance(value, int) and value.bit_length() > 128:
        return f"an integer of {value.bit_length()} bits"
    if isinstance(value, numbers.Number):
        return str(value)
    return (
        f"the string {value[:40]!r}" if isinstance(value, str) else f"a value of type {type(value).__name__}"
    )


def _bfloat16(value: float) -> bytes:
    """The upper half of a float32, rounded to even."""
    (bits,) = struct.unpack("<I", struct.pack("<f", value))
    rounded = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    if rounded & 0x7FFF == 0x7F80 and bits & 0x7FFFFFFF != 0x7F800000:
        raise OverflowError
    return struct.pack("<H", rounded if value == value else 0x7FC0)
