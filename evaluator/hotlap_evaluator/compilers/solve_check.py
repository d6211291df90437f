"""Holds a library's `solve` against the problem's declaration."""

from hotlap_evaluator.compilers.exports import STREAM_TYPE, Exports, Function, Slot
from hotlap_evaluator.compilers.failures import SubmissionError
from hotlap_protocol.hardware import DeviceKind
from hotlap_protocol.signature import Parameter, Signature


def find_solve(exports: Exports | None, signature: Signature, device: DeviceKind) -> Function:
    """With the declared types where the library's own are not known."""
    declared = Function(name="solve", symbol="solve", parameters=tuple(map(as_slot, signature.parameters)))
    if exports is None:
        return declared
    named = exports.named("solve")
    callable_ones = [function for function in named if not function.is_kernel]
    if not callable_ones:
        raise SubmissionError("compile_error", _missing(exports, signature))
    differences = [(_difference(function, signature), function) for function in callable_ones]
    matching = [function for difference, function in differences if difference is None]
    if not matching:
        difference, found = differences[0]
        raise SubmissionError(
            "compile_error",
            f"{found.place}: `{found.declaration}` is not the problem's `{signature.text}`: {difference}.",
        )
    if len(matching) > 1:
        places = " and ".join(function.place for function in matching)
        raise SubmissionError("compile_error", f"There is more than one solve that fits, at {places}.")
    if device == "cuda" and not exports.reaches_gpu:
        raise SubmissionError(
            "compile_error",
            "On a GPU the pointers of solve are GPU memory, and this code has no CUDA in it. "
            "Launch a kernel from a .cu file, or choose cpu.",
        )
    return matching[0] if matching[0].parameters is not None else declared


def as_slot(parameter: Parameter) -> Slot:
    text = parameter.type + "*" * parameter.pointer
    return Slot(name=parameter.name, text=text, type=parameter.type, pointer=parameter.pointer)


def _missing(exports: Exports, signature: Signature) -> str:
    if exports.named("solve"):
        return (
            f"solve is a __global__ kernel. Define the host function `{signature.text}` to launch it, "
            "or give its geometry under [launch] in hotlap.toml."
        )
    others = ", ".join(sorted({function.name for function in exports.functions})[:20])
    return f"There is no function solve. Define `{signature.text}`, not static and outside any namespace." + (
        f" These files define: {others}." if others else ""
    )


def _difference(function: Function, signature: Signature) -> str | None:
    if function.parameters is None:
        return None
    if len(function.parameters) != len(signature.parameters):
        return f"it has {len(function.parameters)} parameters, not {len(signature.parameters)}"
    if function.result.type is None and not function.result.pointer:
        return f"it returns {function.result.text}"
    for place, (slot, wanted) in enumerate(zip(function.parameters, signature.parameters, strict=True), 1):
        if not _takes(slot, wanted):
            return f"parameter {place} is {slot.text}, which cannot take `{wanted.name}`"
    return None


def _takes(slot: Slot, wanted: Parameter) -> bool:
    """A number may have another width: it is converted, and its range checked."""
    if slot.pointer != wanted.pointer or slot.text.endswith("&"):
        return False
    if wanted.is_stream:
        return slot.type in ("void", STREAM_TYPE)
    if wanted.pointer:
        return slot.type != STREAM_TYPE and (wanted.type == "void" or slot.points_to(wanted.type))
    if "float" in wanted.type:
        return slot.type in ("float32", "float64")
    return slot.type == wanted.type or (slot.type or "").startswith(("int", "uint"))
