"""Tells a kernel that asks for more than it can have from a kernel with a mistake in it.

Only the types and messages of an exception's chain count. Compilers echo source text and paths in their
messages, so those lines are dropped first. The build sandbox imports this, so it imports no language.
"""

import re
import textwrap
from collections.abc import Iterator

_MISTAKES = (ArithmeticError, AttributeError, ImportError, LookupError, NameError, OSError, SyntaxError)
_LONGEST_CHAIN = 20
_LONGEST_LINE = 300
_DIAGNOSTIC = re.compile(r".*?(?:\(\d+\)|:\d+(?::\d+)?): (?P<level>(?:\w+ )?error|warning|note|remark)\b")
_LONG_WORD = re.compile(r"(?<!\S)(\S{30})\S{30,}(\S{30})")
"""Such as a template's mangled name, which would push the rest of its line past the cut."""
_PATH = re.compile(r"(?<!\S)\S*/\S*")
_NUMBER = r"0x[0-9a-f]+|\d+"
_NEEDS, _LIMIT = f"(?P<needs>{_NUMBER})", f"(?P<limit>{_NUMBER})"
_NOT_A_LAUNCH = r"^(?!.*\bcu(?:da)?(?:Mem|Malloc|Free|Stream|Event|Graph|TensorMap))"

_SIGNS = {
    "shared memory": (
        rf"out of resource: shared memory,? Required: {_NEEDS},? Hardware limit: ?{_LIMIT}",  # Triton
        rf"uses too much shared data \({_NEEDS} bytes, {_LIMIT} max",  # ptxas and nvlink
        rf"dynamic shared memory bytes {_NEEDS} exceed the device limit {_LIMIT}",  # Tilus
        rf"shared memory = {_NEEDS} bytes exceeds max opt-in shared memory per block = {_LIMIT}",  # CuTe
        r"launch shared memory exceeds current GPU arch",  # CuTe
        r"Failed to set the allowed dynamic shared memory size",  # TileLang
    ),
    "tensor memory": (
        rf"out of resource: tensor memory, Required: {_NEEDS}, Hardware limit: {_LIMIT}",
        rf"TMEM usage \({_NEEDS} columns\) exceeds",
    ),
    "constant memory": (rf"uses too much global constant data \({_NEEDS} bytes, {_LIMIT} max",),
    "local memory": (rf"uses too much local data \({_NEEDS} bytes, {_LIMIT} max",),
    "registers": (
        r"Insufficient registers \(\d+\) to compile",  # ptxas
        r"Register allocation failed with register count",
        r"Too many registers needed",  # CuTe
        r"maxnreg=\d+ exceeds register budget",  # Helion
    ),
    "threads": (
        rf"out of resource: threads, Required: {_NEEDS}, Hardware limit: {_LIMIT}",
        rf"block\.z = {_NEEDS} exceeds max threads per block = {_LIMIT}",
        r"must not exceed 1024 threads",
    ),
    "registers or threads": (
        r"too many resources requested for launch",
        r"CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES|cudaErrorLaunchOutOfResources",
    ),
    "resident blocks": (
        r"too many blocks in cooperative launch",
        r"CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE|cudaErrorCooperativeLaunchTooLarge",
        r"CUDA_ERROR_INVALID_CLUSTER_SIZE|cudaErrorInvalidClusterSize",
    ),
    "GPU memory": (r"CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation|CUDA(?: error:|\]:)? out of memory",),
    "a supported tile": (
        r"numel \(\d+\) exceeds triton maximum tensor numel",  # Triton
        r"(?:arange's range|Shape element \d+|num_warps) must be a power of 2",
        r"Input shapes should have M >= \d+",
        r"must be a power of two, got|Expected integer power of two",  # Helion
        r"No valid warp partition for T\.gemm|m_warp \* n_warp must equal num_warps",  # TileLang
        r"Warp partition produces more tiles|\b[MN] must be divisible by \d+, but got",
        r"MMA tile [MNK]=\d+ must be divisible",
        r"warp_(?:row|col)_tiles must be|block_K \(\d+\) must be",
    ),
    # The driver has one error for too many threads, blocks or bytes of shared memory, and says no more.
    "threads, blocks or shared memory": (
        r"invalid configuration argument|cudaErrorInvalidConfiguration|CUDA_LAUNCH_INVALID_CONFIG",
        r"Invalid launch configuration",  # Tilus
        rf"{_NOT_A_LAUNCH}.*(?:CUDA_ERROR_INVALID_VALUE|cudaErrorInvalidValue|CUDA.*: invalid argument)",
    ),
}
_PATTERNS = [(resource, re.compile(sign)) for resource, signs in _SIGNS.items() for sign in signs]
_BY_TYPE = {
    "OutOfMemoryError": "GPU memory",  # torch's and CuPy's
    "MemoryError": "memory",
    "CompilerTimeoutError": "compile time",  # cuTile
    "TileCompilerTimeoutError": "compile time",
}


class ShortageError(RuntimeError):
    """For code that knows what it lacks. The text names it, such as `shared memory: needs 65536 bytes`."""


def shortage(error: BaseException) -> str | None:
    """What the kernel lacks, with the amounts or the library's words. None if `error` is a mistake."""
    for link in _chain(error):
        if isinstance(link, ShortageError):
            return str(link)[:_LONGEST_LINE]
        if isinstance(link, _MISTAKES):  # even if it happened while a shortage was being handled
            return None
        lines = [_LONG_WORD.sub(r"\1...\2", line)[:_LONGEST_LINE] for line in _message(link).splitlines()]
        diagnostics = [_DIAGNOSTIC.match(line) for line in lines]
        if any(found and found["level"].endswith("error") for found in diagnostics):
            return None
        # Tracebacks, gcc and nvcc all indent the source that they echo.
        own = [line for line, found in zip(lines, diagnostics, strict=True) if line[:1].strip() and not found]
        if lacking := _by_message(own) or _by_type(link):
            return lacking
    return None


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(_LONGEST_CHAIN):
        if not isinstance(error, BaseException):
            return
        yield error
        inner = getattr(error, "inner_exception", None)  # torch.compile raises `from None`
        error = inner or error.__cause__ or error.__context__


def _message(error: BaseException) -> str:
    if hasattr(error, "inner_exception"):
        return ""
    if hasattr(error, "src") and hasattr(error, "error_message"):  # Triton's text starts with the kernel
        asserted = type(error).__name__ == "CompileTimeAssertionFailure"
        return "" if asserted else str(error.error_message or "")
    own = getattr(error, "message", None) if hasattr(error, "snippet") else None  # CuTe's adds a code frame
    if isinstance(own, str):
        return "\n".join(line.strip() for line in f"{own}\n{getattr(error, 'code', '')}".splitlines())
    text = re.sub(r"\x1b\[[0-9;]*m", "", str(error))
    if text.startswith("No valid schedule found"):  # Tilus indents the failure that it quotes
        return textwrap.dedent(text.partition("=\n\n")[2])
    return text


def _by_message(lines: list[str]) -> str | None:
    for resource, pattern in _PATTERNS:
        for line in lines:
            if found := pattern.search(_PATH.sub("", line)):
                if "limit" in pattern.groupindex:
                    needs, limit = (
                        int(text, 16 if "x" in text else 10) for text in found.group("needs", "limit")
                    )
                    return f"{resource}: needs {needs:,}, and the limit is {limit:,}"
                return f"{resource}: {line.strip()}"
    return None


def _by_type(error: BaseException) -> str | None:
    return next((_BY_TYPE[base.__name__] for base in type(error).__mro__ if base.__name__ in _BY_TYPE), None)
