"""The PTX and SASS of a submission's own kernels."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from hotlap_evaluator.exchange.source import ARTIFACT_FOLDER, JIT_FOLDER, SUBMISSION_FOLDER
from hotlap_evaluator.runner.jit_cache import files_in
from hotlap_protocol.report import Launch

_ELF = b"\x7fELF"
_BINARIES = (".cubin", ".fatbin", ".so")
_CACHE_HEADER_BYTES = 128  # CuPy puts a checksum before the binary
_WARP = 32


def listings(launches: Sequence[Launch]) -> Iterator[tuple[str, str]]:
    """Yield names and texts. Of what was compiled on the fly, only what was launched."""
    for folder in (SUBMISSION_FOLDER, ARTIFACT_FOLDER):
        for path in files_in(folder):
            yield from listings_of(path, str(path.relative_to(folder)))
    kernels = [launch for launch in launches if launch.kind == "kernel"]
    for path in files_in(JIT_FOLDER):
        if path.suffix in (".ptx", *_BINARIES) and _was_launched(path, kernels):
            yield from listings_of(path, f"{path.parent.name[:8]}/{path.name}")
    yield from _kept_in_memory()


def listings_of(path: Path, name: str) -> Iterator[tuple[str, str]]:
    name = name.removesuffix(path.suffix)
    if path.suffix == ".ptx":
        yield f"{name}.ptx", path.read_text(errors="replace")
    elif path.suffix in _BINARIES:
        content = path.read_bytes()
        with tempfile.NamedTemporaryFile(suffix=path.suffix) as binary:
            binary.write(content[max(0, content.find(_ELF, 0, _CACHE_HEADER_BYTES)) :])
            binary.flush()
            for kind, mark in (("ptx", ".entry"), ("sass", "Function :")):
                if mark in (text := _dump(binary.name, kind)):
                    yield f"{name}.{kind}", text


def _was_launched(path: Path, kernels: Sequence[Launch]) -> bool:
    """An autotuner leaves many variants of one name. Triton notes the threads and shared memory of each."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        facts = json.loads(path.with_suffix(".json").read_bytes())
        variant = (facts["name"], (facts["num_warps"] * _WARP, 1, 1), facts["shared"])
        return any(variant == (launch.name, launch.block, launch.shared_bytes) for launch in kernels)
    content = path.read_bytes()
    return any(_bare_name(launch.name).encode() in content for launch in kernels)


def _bare_name(demangled: str) -> str:
    name = demangled.replace("(anonymous namespace)", "").split("(")[0].split("<")[0]
    return name.replace("::", " ").rsplit(" ", 1)[-1]


def _kept_in_memory() -> Iterator[tuple[str, str]]:
    """Numba writes no files."""
    for name, value in list(vars(sys.modules.get("submission", sys)).items()):
        if type(value).__name__ == "CUDADispatcher":
            for number, ptx in enumerate(value.inspect_asm().values(), 1):
                yield f"{name}-{number}.ptx", ptx


def _dump(path: str, kind: str) -> str:
    """Triton brings its own copy of the toolkit's disassembler."""
    triton = find_spec("triton")
    folders = [
        f"{folder}/backends/nvidia/bin" for folder in (triton and triton.submodule_search_locations) or ()
    ]
    search_path = os.pathsep.join([os.environ["PATH"], *folders])
    program = shutil.which("cuobjdump", path=search_path)
    if program is None:
        return ""
    environment = {**os.environ, "PATH": search_path}
    ran = subprocess.run([program, f"-{kind}", path], env=environment, capture_output=True)
    return ran.stdout.decode(errors="replace")
