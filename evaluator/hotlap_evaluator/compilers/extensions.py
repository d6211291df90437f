"""Has `torch.utils.cpp_extension` take its libraries from the artifact, and put those that it builds there.

Only the step that runs ninja is replaced. Writing the sources, naming and loading stay torch's own.
"""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from hotlap_evaluator.compilers import light_headers
from hotlap_evaluator.compilers.blame import is_the_sources_fault
from hotlap_evaluator.compilers.context import CompileContext, CompilerError, fingerprint, parallel_compilers
from hotlap_evaluator.compilers.flags import (
    cuda_home,
    gpu_version,
    headers_among,
    processor,
    sanitizer_flags,
    with_architecture,
)
from hotlap_evaluator.compilers.origins import trace_back
from hotlap_evaluator.exchange.source import ARTIFACT_FOLDER, SCRATCH, SUBMISSION_FOLDER
from hotlap_protocol.base import shorten

REFUSAL_SUFFIX = ".error"
_VARIABLES = ("TORCH_CUDA_ARCH_LIST", "CC", "CXX", "NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS", "CPATH")
_NOT_IN_THE_LIBRARY = ("sources", "build_directory", "verbose")
_INCLUDE = re.compile(rb'#\s*include\s*["<]([^">\n\0]{1,200})')
_PATH = re.compile(r"/[^\s,:=\"']{1,255}")
_LONGEST_REFUSAL = 100_000
_NINJAS_OWN = re.compile(r"^(?:\[\d+/\d+\] .*|FAILED: .*\n.*|ninja: build stopped.*)\n", re.MULTILINE)
_sources: ContextVar[Sequence[Path]] = ContextVar("sources", default=())
_headers: ContextVar[Sequence[bytes]] = ContextVar("headers", default=())


def install(context: CompileContext) -> None:
    import torch.utils.cpp_extension

    extension: Any = torch.utils.cpp_extension
    if context.target.device == "cuda":  # or torch would ask the GPU
        os.environ["TORCH_CUDA_ARCH_LIST"] = re.sub(r"(\da?)$", r".\1+PTX", gpu_version(context.target))
    if home := cuda_home(context):
        os.environ["LIBRARY_PATH"] = str(home / "lib64" / "stubs")
    build = extension._write_ninja_file_and_build_library
    extension._write_ninja_file_and_build_library = lambda **call: _provide(call, build, context)
    extension._run_ninja_build = lambda folder, *_, **__: _run_ninja(folder, context)
    # It would write into torch's own folder, which is read-only.
    extension._check_and_build_extension_h_precompiler_headers = lambda *_, **__: None


def _provide(call: dict[str, Any], build: Callable[..., None], context: CompileContext) -> None:
    call["extra_cflags"] = [*call["extra_cflags"], *sanitizer_flags(context, "cxx_flags")]
    call["extra_cuda_cflags"] = [
        *with_architecture(call["extra_cuda_cflags"], context.target),
        *sanitizer_flags(context, "nvcc_flags"),
    ]
    sources = [Path(source).absolute() for source in call["sources"]]
    library = Path(call["build_directory"], call["name"] + ("" if call["is_standalone"] else ".so"))
    flags = [*call["extra_cflags"], *call["extra_cuda_cflags"], *call["extra_ldflags"]]
    named = list(
        map(Path, _PATH.findall(" ".join([*flags, *(os.environ.get(one, "") for one in _VARIABLES)])))
    )
    folders = [*call["extra_include_paths"], *(str(path) for path in named if path.is_dir())]
    files = [path for path in named if SCRATCH in path.parents and path.is_file()]
    headers = headers_among([*_within_reach(sources, folders), *files]) + _named_files(sources, folders)
    key = fingerprint(
        {name: value for name, value in call.items() if name not in _NOT_IN_THE_LIBRARY},
        [(source.suffix, source.read_bytes()) for source in (*sources, *files)],
        headers,
        [os.environ.get(name) for name in _VARIABLES],
        processor([*call["extra_cflags"], *call["extra_cuda_cflags"]]),
        (sys.modules["torch"].__version__, sys.version_info[:2]),
    )

    def make(path: Path) -> None:
        refusal = f"extensions/{key}{REFUSAL_SUFFIX}"  # the entry may catch it, or call only in the run
        if (ARTIFACT_FOLDER / refusal).exists():
            raise CompilerError((ARTIFACT_FOLDER / refusal).read_text(errors="replace"))
        _sources.set(sources)
        _headers.set([content for _, content in headers])
        try:
            build(**_with_torchs_libraries(call, context))
        except CompilerError as error:
            if is_the_sources_fault(printed := str(error)):
                context.made(refusal, lambda file: file.write_text(shorten(printed, _LONGEST_REFUSAL)))
            raise
        shutil.move(library, path)

    product = context.made(f"extensions/{key}.so", make)
    library.parent.mkdir(parents=True, exist_ok=True)
    library.unlink(missing_ok=True)
    shutil.copyfile(product, library)
    library.chmod(0o755)


def _with_torchs_libraries(call: dict[str, Any], context: CompileContext) -> dict[str, Any]:
    """Torch comes with cuDNN, cuBLAS and the like. They serve where the toolkit lacks them."""
    packages, toolkit = Path(sys.modules["torch"].__path__[0]).with_name("nvidia"), cuda_home(context)
    if toolkit is None:
        return call
    last = [f"-idirafter{folder}" for folder in sorted(packages.glob("*/include"))]
    libraries = {
        f"-l{name.removeprefix('lib')}": str(path)
        for path in packages.glob("*/lib/lib*.so.*")
        if not (toolkit / "lib64" / f"{(name := path.name.partition('.so.')[0])}.so").exists()
    }
    return call | {
        "extra_cflags": [*call["extra_cflags"], *last],
        "extra_cuda_cflags": [*call["extra_cuda_cflags"], *(f"-Xcompiler={flag}" for flag in last)],
        "extra_ldflags": [libraries.get(flag, flag) for flag in call["extra_ldflags"]],
    }


def _within_reach(sources: Sequence[Path], include_paths: Sequence[str]) -> Iterator[Path]:
    """The files that a build can include and that the entry could have written."""
    for source in sources:
        yield from source.parent.glob("*")
    for folder in (Path(path).absolute() for path in include_paths):
        if SCRATCH in folder.parents:
            yield from folder.rglob("*")


def _named_files(sources: Sequence[Path], include_paths: Sequence[str]) -> list[tuple[str, bytes]]:
    """Those of any suffix and place that the sources include, and that the entry could have written."""
    paths = (
        Path(folder, os.fsdecode(name)).absolute()
        for source in sources
        for name in _INCLUDE.findall(source.read_bytes())
        for folder in (str(source.parent), *include_paths)
    )
    return [(path.name, path.read_bytes()) for path in paths if SCRATCH in path.parents and path.is_file()]


def _run_ninja(folder: str, context: CompileContext) -> None:
    torch_headers = Path(sys.modules["torch"].__path__[0], "include")
    jobs = os.environ.get("MAX_JOBS") or str(parallel_compilers())
    with light_headers.tried_first(Path(folder), _sources.get(), _headers.get(), torch_headers):
        ran = subprocess.run(
            ["ninja", "-j", jobs], cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
    own = {path: content.decode(errors="replace") for path, content in context.submission.contents.items()}
    kept = {SUBMISSION_FOLDER / path for path in own}
    generated = {str(path): path.read_text(errors="replace") for path in _sources.get() if path not in kept}
    printed = trace_back(_NINJAS_OWN.sub("", ran.stdout.decode(errors="replace")), generated, own)
    if ran.returncode:
        raise CompilerError(printed or f"ninja ended with status {ran.returncode}.")
    context.warn(printed)
