"""The code of the kernels that were compiled during the run. The build has listed the others."""

import hashlib
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from hotlap_evaluator.exchange.profiles import LISTING_FILE, Listing
from hotlap_evaluator.exchange.runner_messages import Load
from hotlap_evaluator.exchange.source import ARTIFACT_FOLDER, JIT_FOLDER, SCRATCH
from hotlap_evaluator.profiling import assembly
from hotlap_evaluator.profiling.names import demangled
from hotlap_evaluator.runner.jit_cache import files_in
from hotlap_evaluator.runner.recording.code import Function

_KEPT = ARTIFACT_FOLDER / "code"
"""The disassembler takes half a second to start, so its listings travel with what was compiled."""
_MOST_CUBINS = 16


def list_code(order: Load, launched: Iterable[Function] | None) -> Listing:
    """Of the competitor's own kernels. With None for those, of all that Triton has compiled."""
    try:
        return _list_code(order, launched)
    except Exception as error:
        return assembly.failed(error)


def _list_code(order: Load, launched: Iterable[Function] | None) -> Listing:
    if launched is None:
        return assembly.joined(_kept_or_listed(sorted(JIT_FOLDER.rglob("*.cubin"))[:_MOST_CUBINS]))
    built = {ARTIFACT_FOLDER / file.path for file in order.artifact.files}
    listings = _kept_or_listed([path for path in files_in(ARTIFACT_FOLDER) if path not in built])
    ahead = Listing.model_validate_json(order.artifact.contents.get(LISTING_FILE, b"{}"))
    known = {kernel.name for listing in (ahead, *listings) for kernel in listing.kernels}
    names = {one.module.cubin: one.name for one in launched if demangled(one.name) not in known}
    cubins = [_write(cubin, name) for cubin, name in list(names.items())[-_MOST_CUBINS:]]
    return assembly.joined([*listings, *_kept_or_listed(cubins)])


def _kept_or_listed(paths: list[Path]) -> list[Listing]:
    kept = {
        path: _KEPT / f"{hashlib.sha256(path.read_bytes()).hexdigest()}.json"
        for path in filter(assembly.is_binary, paths)
    }
    missing = [path for path, file in kept.items() if not file.exists()]
    listed = dict(zip(missing, assembly.list_binaries(missing), strict=True))
    for path, listing in listed.items():
        if not listing.notes:  # the next run may do better
            _KEPT.mkdir(parents=True, exist_ok=True)
            kept[path].write_text(listing.model_dump_json())
    return [listed.get(path) or Listing.model_validate_json(file.read_bytes()) for path, file in kept.items()]


def _write(cubin: bytes, name: str) -> Path:
    path = SCRATCH / "launched" / f"{hashlib.sha256(cubin).hexdigest()}.cubin"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(cubin)
    if ptx := next((text for text in _ptx_that_may_be_of(cubin) if f".entry {name}" in text), None):
        path.with_suffix(".ptx").write_text(ptx)
    return path


def _ptx_that_may_be_of(cubin: bytes) -> Iterator[str]:
    """An autotuner leaves many variants of one name, and Triton keeps the cubin beside each."""
    for path in JIT_FOLDER.rglob("*.ptx"):
        beside = path.with_suffix(".cubin")
        if not beside.exists() or beside.read_bytes().rstrip(b"\0") == cubin.rstrip(b"\0"):
            yield path.read_text(errors="replace")
    for value in list(vars(sys.modules.get("submission", sys)).values()):
        if type(value).__name__ == "CUDADispatcher":  # Numba writes no files
            yield from value.inspect_asm().values()
