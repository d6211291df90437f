"""GPU MODE's problem folders, read as they are. Their `eval.py` is left behind."""

import re
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, JsonValue

from hotlap_evaluator.problems.files import (
    ProblemError,
    mistakes_in,
    read_bytes,
    read_text,
    read_yaml,
    slug_from,
)
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.folders.layout import VERDICT_FOLDERS, is_hidden
from hotlap_protocol.hardware import ANY_GPU
from hotlap_protocol.intake.names import is_ignored
from hotlap_protocol.intake.text import clean_source
from hotlap_protocol.problem import Case, Limits, Manifest, Problem, ScoreRule

MANIFEST = "task.yml"
TEMPLATE_SUFFIX = "_template.py"
_SUBMISSION = "@SUBMISSION@"
_SCORE_RULES: dict[str, ScoreRule] = {"last": "last", "mean": "mean", "geom": "geomean"}


class _ListedFile(BaseModel):
    name: str
    source: str


class _Task(BaseModel):
    files: list[_ListedFile]
    lang: str
    description: str
    config: dict[str, JsonValue] = {}
    templates: dict[str, str] = {}
    tests: list[dict[str, JsonValue]] = []
    benchmarks: list[dict[str, JsonValue]] = []
    test_timeout: float = 180
    benchmark_timeout: float = 180
    ranked_timeout: float = 180
    ranking_by: Literal["last", "mean", "geom"] = "last"
    multi_gpu: bool = False


def read(folder: Path) -> Problem:
    path = folder / MANIFEST
    with mistakes_in(path):
        task = _Task.model_validate(read_yaml(path))
        code = _code(folder, task)
        _refuse_unsupported(path, task, code)
        name = folder.resolve().name
        manifest = Manifest(
            slug=slug_from(name),
            title=name,
            interface="gpumode",
            hardware=(ANY_GPU,),
            score=_SCORE_RULES[task.ranking_by],
            tests=tuple(Case(params=params) for params in task.tests),
            benchmarks=tuple(Case(params=params) for params in task.benchmarks),
            limits=Limits(
                test_seconds=task.test_timeout,
                benchmark_seconds=max(task.benchmark_timeout, task.ranked_timeout),
                check_seconds=max(
                    Limits().check_seconds, task.test_timeout + task.benchmark_timeout + task.ranked_timeout
                ),
            ),
        )
        return Problem(
            manifest=manifest,
            statement=task.description,
            code=code,
            starters=_starters(folder, task),
            solutions=_solutions(folder / "solutions"),
        )


def listed_gpus(folder: Path) -> list[str]:
    gpus = read_yaml(folder / MANIFEST).get("gpus")
    return list(map(str, gpus)) if isinstance(gpus, list) else []


def _code(folder: Path, task: _Task) -> Bundle:
    """Only the listed files count: some folders hold stale ones beside them."""
    harness = task.config.get("main", "eval.py")
    listed = [file for file in task.files if file.source != _SUBMISSION and file.name != harness]
    return Bundle.of({file.name: read_text(folder / file.source).encode() for file in listed})


def _starters(folder: Path, task: _Task) -> Bundle:
    sources = {
        f"{slug_from(language)}{TEMPLATE_SUFFIX}": source for language, source in task.templates.items()
    }
    paths = {name: folder / source for name, source in {**sources, "submission.py": "submission.py"}.items()}
    return Bundle.of({name: read_text(path).encode() for name, path in paths.items() if path.is_file()})


def _solutions(folder: Path) -> Bundle:
    paths = (path for kind in VERDICT_FOLDERS for path in (folder / kind).rglob("*") if path.is_file())
    named = {path.relative_to(folder).as_posix(): path for path in paths}
    return Bundle.of(
        {
            name: clean_source(str(path), read_bytes(path))
            for name, path in named.items()
            if not (is_ignored(name) or is_hidden(name))
        }
    )


def _refuse_unsupported(path: Path, task: _Task, code: Bundle) -> None:
    if task.lang != "py":
        raise ProblemError(f"{path}: lang: only `py` problems can be judged, not `{task.lang}`.")
    if task.multi_gpu:
        raise ProblemError(f"{path}: multi_gpu: it needs several GPUs, and a job has one GPU.")
    if not task.benchmarks:
        raise ProblemError(f"{path}: benchmarks: list at least one case to time.")
    reference = code.contents.get("reference.py", b"").decode()
    for function in ("generate_input", "check_implementation"):
        if not re.search(rf"\b{function}\b", reference):
            raise ProblemError(
                f"{path}: files: it has another interface. No reference.py defines `{function}`."
            )
