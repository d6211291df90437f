"""The C declaration of `solve` that a problem gives."""

import re
from collections import Counter
from dataclasses import dataclass

STREAM = "stream"
SCALAR_TYPES = {
    "bool": "bool",
    "float": "float32",
    "double": "float64",
    **{f"{sign}int{bits}_t": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    **dict.fromkeys(("char", "signed char"), "int8"),
    "unsigned char": "uint8",
    "short": "int16",
    "unsigned short": "uint16",
    "int": "int32",
    **dict.fromkeys(("unsigned", "unsigned int"), "uint32"),
    **dict.fromkeys(("long", "long long"), "int64"),
    **dict.fromkeys(("size_t", "unsigned long", "unsigned long long"), "uint64"),
}
ELEMENT_TYPES = {
    **SCALAR_TYPES,
    "void": "void",
    **dict.fromkeys(("half", "__half", "_Float16"), "float16"),
    **dict.fromkeys(("nv_bfloat16", "__nv_bfloat16", "__bf16"), "bfloat16"),
    "__nv_fp8_e4m3": "float8_e4m3fn",
    "__nv_fp8_e5m2": "float8_e5m2",
}
"""C's names, and torch's for the same types."""
_QUALIFIERS = ("const", "restrict", "__restrict", "__restrict__")
_TYPE_WORDS = {word for name in ELEMENT_TYPES for word in name.split()} - {"half"}
_DECLARATION = re.compile(r"\s*void\s+solve\s*\(([\w\s*,]*)\)\s*;?\s*", re.ASCII)


class SignatureError(ValueError):
    """The text is for the problem's author."""


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str
    """Of the value, or of what it points to, as torch names it, such as `float32`. `void` takes any."""
    pointer: bool = False
    const: bool = False

    @property
    def is_stream(self) -> bool:
        return self.pointer and self.type == "void" and self.name == STREAM

    @property
    def is_tensor(self) -> bool:
        return self.pointer and not self.is_stream


@dataclass(frozen=True)
class Signature:
    text: str
    parameters: tuple[Parameter, ...]

    @property
    def tensors(self) -> tuple[Parameter, ...]:
        """These take the tensors of `data`, in order."""
        return tuple(parameter for parameter in self.parameters if parameter.is_tensor)

    @property
    def outputs(self) -> tuple[int, ...]:
        """The places in `tensors` of those that are not const."""
        return tuple(index for index, parameter in enumerate(self.tensors) if not parameter.const)


def parse_signature(text: str) -> Signature:
    declared = _DECLARATION.fullmatch(text)
    if declared is None:
        raise SignatureError(
            "write a C declaration with pointers and numbers, such as "
            "`void solve(const float* a, float* out, int64_t n, void* stream)`"
        )
    parts = declared[1].split(",") if declared[1].strip() else []
    signature = Signature(" ".join(text.split()).rstrip("; "), tuple(map(_parameter, parts)))
    for name, count in Counter(parameter.name for parameter in signature.parameters).items():
        if count > 1:
            raise SignatureError(f"two parameters are named `{name}`")
    if not signature.outputs:
        raise SignatureError("it has no output: at least one pointer to a tensor must not be const")
    return signature


def _parameter(text: str) -> Parameter:
    shown = f"`{' '.join(text.split())}`"
    words = [word for word in re.findall(r"\w+|\*", text) if word not in _QUALIFIERS]
    if len(words) < 2 or not words[-1].isidentifier() or words[-1] in _TYPE_WORDS:
        raise SignatureError(f"the parameter {shown} needs a type and a name")
    *kind, name = words
    pointer = kind[-1] == "*"
    spelled = " ".join(kind[:-1] if pointer else kind)
    if name == STREAM or spelled == "cudaStream_t":
        if name != STREAM or (spelled, pointer) not in (("void", True), ("cudaStream_t", False)):
            raise SignatureError(f"{shown} must be `void* {STREAM}`")
        return Parameter(name, "void", pointer=True)
    known = ELEMENT_TYPES if pointer else SCALAR_TYPES
    if spelled not in known:
        raise SignatureError(f"the type of {shown} is not one of: {', '.join(known)}")
    return Parameter(name, known[spelled], pointer, pointer and "const" in text.partition("*")[0].split())
