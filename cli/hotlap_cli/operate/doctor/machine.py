"""What holds on any machine: Python, the install, the variables, the programs and the disks."""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Collection, Mapping
from importlib.metadata import version
from pathlib import Path

import click

from hotlap_cli.operate.doctor.findings import Finding, Findings, failed, ok, warning
from hotlap_cli.system import programs
from hotlap_cli.system.logs import log_settings
from hotlap_cli.system.variables import unknown_variables

_MIB = 2**20
_DISK_FAILS_BYTES, _DISK_WARNS_BYTES = 512 * _MIB, 5120 * _MIB
_PROGRAM_SECONDS = 20


def python(extras: Collection[str]) -> Findings:
    named = f"the extras {', '.join(extras)}" if extras else "no extra, which is enough to compete"
    yield ok("python", f"Python {platform.python_version()} and Hotlap {version('hotlap')}, with {named}.")
    if extras and sys.platform != "linux":
        yield failed(
            "python", "Sites and sandboxes need Linux.", "Use only the commands for competitors here."
        )


def variables() -> Findings:
    for sentence in unknown_variables():
        yield warning("settings", sentence, "Correct it, or unset it.")
    try:
        log_settings()
    except click.ClickException as error:
        yield failed("settings", error.message, "Correct it, or unset it.")


def program(package: programs.Package) -> Findings:
    remedy = f"Set {package.setting} to a working `{package.program}`."
    try:
        path = programs.locate(package)
    except programs.ProgramError as error:
        yield failed("programs", error.message, f"{remedy} Or unset it.")
        return
    if not path.exists():
        yield _not_installed(package)
        return
    try:
        said = subprocess.run(
            [path, "--version"], capture_output=True, check=True, timeout=_PROGRAM_SECONDS
        ).stdout.decode(errors="replace")
    except (OSError, subprocess.SubprocessError) as error:
        yield failed("programs", f"{path} does not run: {error}", remedy)
    else:
        yield ok("programs", f"{' '.join(said.split()[:3])}, at {path}")


def disks(folders: Mapping[str, Path]) -> Findings:
    """`folders` are by their use, and need not exist yet."""
    uses: dict[int, list[tuple[str, Path]]] = {}
    for use, folder in {**folders, "temporary files": Path(_temporary_folder())}.items():
        there = _nearest(folder)
        if not (there.is_dir() and os.access(there, os.W_OK | os.X_OK)):
            remedy = "Run Hotlap as its owner, or name another folder."
            yield failed("disk", f"This user cannot write to {there}, for {use}.", remedy)
        uses.setdefault(there.stat().st_dev, []).append((use, there))
    for shared in uses.values():
        free = shutil.disk_usage(shared[0][1]).free
        detail = (
            f"{free // _MIB:,} MiB are free under {shared[0][1]}, for {', '.join(use for use, _ in shared)}."
        )
        if free < _DISK_WARNS_BYTES:
            yield (failed if free < _DISK_FAILS_BYTES else warning)("disk", detail, "Make room there.")
        else:
            yield ok("disk", detail)


def _not_installed(package: programs.Package) -> Finding:
    folder = programs.programs_folder()
    if not os.access(_nearest(folder), os.W_OK):
        remedy = f"Set HOTLAP_PROGRAMS_DIR to a folder that you can write to, or set {package.setting}."
        return failed("programs", f"{package.title} is not in {folder}, and cannot be put there.", remedy)
    remedy = f"Its first use installs it. With no network, set {package.setting}."
    return warning("programs", f"{package.title} is not installed yet.", remedy)


def _temporary_folder() -> str:
    try:
        return tempfile.gettempdir()
    except FileNotFoundError:  # none can be written to
        return os.environ.get("TMPDIR") or "/tmp"


def _nearest(folder: Path) -> Path:
    folder = folder.expanduser().absolute()
    return next(path for path in (folder, *folder.parents) if os.path.exists(path))  # noqa: PTH110 (never raises)
