"""Hotlap's own problem folders."""

from collections.abc import Iterable
from pathlib import Path

from hotlap_evaluator.problems.files import ProblemError, mistakes_in, read_text, read_yaml, slug_from
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.problem import Manifest, Problem

MANIFEST = "problem.yaml"


def read(folder: Path) -> Problem:
    name = folder.resolve().name
    if not (folder / "reference.py").is_file():
        raise ProblemError(f"{folder} has no reference.py.")
    statement = folder / "statement.md"
    with mistakes_in(folder / MANIFEST):
        manifest = Manifest.model_validate(
            {"slug": slug_from(name), "title": name, **read_yaml(folder / MANIFEST)}
        )
        if not manifest.benchmarks:
            raise ProblemError(f"{folder / MANIFEST}: benchmarks: list at least one case to time.")
        return Problem(
            manifest=manifest,
            statement=read_text(statement) if statement.exists() else "",
            code=_sources(folder, folder.glob("*.py")),
            starters=_starters(folder / "starters"),
        )


def _starters(folder: Path) -> Bundle:
    """A starter is one file, or a folder of several."""

    def is_litter(path: Path) -> bool:
        return any(part.startswith(".") or part == "__pycache__" for part in path.relative_to(folder).parts)

    return _sources(folder, (path for path in folder.rglob("*") if not is_litter(path)))


def _sources(folder: Path, paths: Iterable[Path]) -> Bundle:
    files = (path for path in paths if path.is_file())
    return Bundle.of({path.relative_to(folder).as_posix(): read_text(path).encode() for path in files})
