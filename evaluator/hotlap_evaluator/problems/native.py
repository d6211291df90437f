"""Hotlap's own problem folders."""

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
            code=_sources(folder, "*.py"),
            starters=_sources(folder / "starters", "[!.]*"),
        )


def _sources(folder: Path, pattern: str) -> Bundle:
    return Bundle.of({path.name: read_text(path).encode() for path in folder.glob(pattern) if path.is_file()})
