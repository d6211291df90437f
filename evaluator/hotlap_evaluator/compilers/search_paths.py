"""Where a sandbox finds its programs."""

import os
import shutil
import sys
from pathlib import Path

EXTRA_PATHS = "HOTLAP_SANDBOX_PATHS"
_SYSTEM_PROGRAMS = ("/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin")


def program_path() -> str:
    """A sandbox's `PATH`."""
    homes = [*filter(None, [cuda_home()]), *path_list(EXTRA_PATHS)]
    folders = [Path(sys.executable).parent, *(home / "bin" for home in homes), *_SYSTEM_PROGRAMS]
    return os.pathsep.join(dict.fromkeys(map(str, folders)))


def cuda_home() -> Path | None:
    nvcc = shutil.which("nvcc")
    candidates = [*path_list("CUDA_HOME"), *([Path(nvcc).resolve().parents[1]] if nvcc else [])]
    return next((home for home in [*candidates, Path("/usr/local/cuda")] if (home / "nvvm").exists()), None)


def path_list(variable: str) -> list[Path]:
    return [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry.startswith("/")]
