"""Turns a `.cu`, PTX or cubin file into a cubin and a list of its kernels, both kept in the artifact."""

import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from hotlap.launcher.cxx import with_cxx_types
from hotlap.launcher.declarations import declarations, with_names
from hotlap.launcher.ptx import with_ptx_types
from hotlap.launcher.signatures import Contents, Signature
from hotlap_evaluator.compilers.context import CompileContext, CompilerError, fingerprint
from hotlap_evaluator.compilers.flags import nvcc_command
from hotlap_evaluator.exchange.source import SUBMISSION_FOLDER

SUFFIXES = (".cu", ".ptx", ".cubin")
INSTANCE_FILE = "hotlap.kernel"
"""Where the compiler places an error in the line that instantiates a template."""
_HEADERS = {"__half": "cuda_fp16.h", "__nv_bfloat16": "cuda_bf16.h"}
_HOST_STUB = re.compile(r"\b__device_stub_(_Z\w+)")


@dataclass(frozen=True)
class Module:
    source: Path
    cubin: Path
    contents: Contents


def module_of(source: Path, context: CompileContext, instance: str = "") -> Module:
    """`instance`, such as `add<float>`, is compiled along with a `.cu` file."""
    if source.suffix.lower() not in SUFFIXES:
        raise ValueError(f"{source.name} holds no kernels to launch. These can: {', '.join(SUFFIXES)}.")
    if context.target.device != "cuda":
        raise CompilerError(f"{source.name} does not run on {context.target.device}. Choose a GPU.")
    stem = f"kernels/{fingerprint(str(source), source.read_bytes(), instance)}"

    def make(path: Path) -> None:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            cubin = _compile(source, instance, folder, context)
            path.write_text(_read(source, cubin, folder, context).model_dump_json())
            context.made(f"{stem}.cubin", lambda kept: shutil.copyfile(cubin, kept))
            if (ptx := folder / "unit.ptx").exists():
                context.made(f"{stem}.ptx", lambda kept: shutil.copyfile(ptx, kept))

    listed = context.made(f"{stem}.json", make)
    return Module(source, listed.with_suffix(".cubin"), Contents.model_validate_json(listed.read_bytes()))


def _compile(source: Path, instance: str, folder: Path, context: CompileContext) -> Path:
    """PTX is assembled too, so that its mistakes show in the build and the driver compiles nothing."""
    suffix = source.suffix.lower()
    if suffix == ".cubin":
        return source
    unit, cubin = folder / f"unit{suffix}", folder / "made.cubin"
    unit.write_bytes(_unit(source, instance).encode() if suffix == ".cu" else source.read_bytes())
    try:
        context.run([*nvcc_command(context), "-cubin", "--keep", "--keep-dir", folder, unit, "-o", cubin])
    except CompilerError as error:
        raise CompilerError(str(error).replace(str(unit), str(source))) from None
    return cubin


def _unit(source: Path, instance: str) -> str:
    lines = [f"#include <{source}>" if '"' in str(source) else f'#include "{source}"']
    lines += [f"#include <{file}>" for name, file in _HEADERS.items() if name in instance]
    if instance:  # taking its address on the host is what a launch does
        lines += [f'#line 1 "{INSTANCE_FILE}"', f"auto hotlap_instance = &{instance};"]
    return "\n".join([*lines, ""])


def _read(source: Path, cubin: Path, folder: Path, context: CompileContext) -> Contents:
    """The cubin is the authority on sizes. Whatever else nvcc has left in `folder` adds types and names."""

    def kept(pattern: str) -> str:
        return "".join(path.read_text(errors="replace") for path in sorted(folder.glob(pattern))[:1])

    kernels = with_ptx_types(_kernels(source, cubin, context), kept("*.ptx"))
    prototypes = sorted(set(_HOST_STUB.findall(kept("*.stub.c"))) - {kernel.symbol for kernel in kernels})
    declared = list(declarations(kept("*.cpp1.ii"), SUBMISSION_FOLDER))
    described = (with_names(with_cxx_types(kernel, prototypes), declared) for kernel in kernels)
    return Contents(
        kernels=tuple(sorted(described, key=str)), declared=tuple(sorted({name for name, _ in declared}))
    )


def _kernels(source: Path, cubin: Path, context: CompileContext) -> list[Signature]:
    from hotlap.launcher.cubin import read_cubin  # a runner that only loads need not import pyelftools

    wanted = context.target.architecture
    advice = f"Make it with nvcc -cubin -arch={wanted}." if cubin == source else "Check nvcc_flags."
    try:
        has, kernels = read_cubin(cubin.read_bytes())
    except ValueError as error:
        raise CompilerError(f"{source.name} cannot be loaded: {error}. {advice}") from error
    needs = int(re.sub(r"\D", "", wanted))
    if has // 10 != needs // 10 or has > needs:
        raise CompilerError(f"{source.name} is compiled for sm_{has}, and the GPU is {wanted}. {advice}")
    return kernels
