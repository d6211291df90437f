"""What a submission can import. Each part loads when it is first used."""

import importlib
from typing import Any

_TYPES = ("u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64")
_HOMES = {"load": "library", "native": "tensors", **dict.fromkeys(("kernel", *_TYPES), "launcher")}


def __getattr__(name: str) -> Any:
    if name == "parameters":
        from hotlap_evaluator.compilers.context import CompileContext

        value = CompileContext.current().config.values
    elif name in _HOMES:
        value = getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    else:
        raise AttributeError(f"module 'hotlap' has no attribute {name!r}. It has: {', '.join(__dir__())}")
    globals()[name] = value
    return value


def __dir__() -> list[str]:
    return ["parameters", *_HOMES]
