"""Puts a bundle's files on a sandbox's own disk and imports them."""

import importlib.machinery
import importlib.util
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

from hotlap_protocol.bundle import Bundle

PROBLEM_FOLDER = Path("/tmp/problem")
SUBMISSION_FOLDER = Path("/tmp/submission")
ARTIFACT_FOLDER = Path("/tmp/artifact")
JIT_FOLDER = Path("/tmp/jit")


def write_files(bundle: Bundle, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for file in bundle.files:
        path = folder / file.path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(file.content)


def import_file(name: str, path: Path, given: Mapping[str, object] | None = None) -> ModuleType:
    """The file starts with the names in `given` defined."""
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    vars(module).update(given or {})
    loader.exec_module(module)
    return module
