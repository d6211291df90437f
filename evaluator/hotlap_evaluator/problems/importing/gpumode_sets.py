"""GPU MODE's competition files: boards with a folder, a deadline and GPUs each."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from hotlap_evaluator.problems import gpumode
from hotlap_evaluator.problems.files import ProblemError, mistakes_in, read_yaml

_OTHER_NAMES = {"B200_Nebius": "B200", "NVIDIA": "B200"}
_NOT_ONE_NVIDIA_GPU = re.compile(r"MI\d.*|.*x\d+")


class _Typed(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Set(_Typed):
    name: str | None = None
    description: str | None = None
    deadline: Any = None
    problems: list[Any]


class _Entry(_Typed):
    name: str
    directory: str
    deadline: Any = None
    gpus: list[str] | None = None


@dataclass(frozen=True)
class Board:
    name: str
    folder: Path
    deadline: datetime | None
    hardware: tuple[str, ...]
    """Empty for every GPU type."""
    notes: tuple[str, ...]


class ProblemSet:
    def __init__(self, path: Path) -> None:
        content = read_yaml(path)
        if "problems" not in content:
            raise ProblemError(f"{path} is not one of GPU MODE's competition files: it has no `problems`.")
        with mistakes_in(path):
            listed = _Set.model_validate(content)
        self._path = path
        self.title = (listed.name or "").strip()[:200] or path.stem
        self.description = listed.description or ""
        self.deadline = _deadline(listed.deadline)
        self.entries = listed.problems

    def board(self, listed: object) -> Board:
        """Raises `ProblemError` for this one of `entries` alone."""
        with mistakes_in(self._path):
            entry = _Entry.model_validate(listed)
        folder = self._path.parent / entry.directory
        notes = []
        if (deadline := _deadline(entry.deadline)) is None and entry.deadline:
            notes.append(f"The deadline {entry.deadline!r} is not a date, so it takes the competition's.")
        gpus = entry.gpus or gpumode.listed_gpus(folder)
        kept = [_OTHER_NAMES.get(gpu, gpu) for gpu in gpus if not _NOT_ONE_NVIDIA_GPU.fullmatch(gpu)]
        if dropped := [gpu for gpu in gpus if _NOT_ONE_NVIDIA_GPU.fullmatch(gpu)]:
            instead = "" if kept else " Every GPU type has a board instead."
            notes.append(f"No board for {', '.join(dropped)}: a job has one NVIDIA GPU.{instead}")
        return Board(entry.name, folder, deadline, tuple(dict.fromkeys(kept)), tuple(notes))


def _deadline(typed: object) -> datetime | None:
    """In UTC, where a bare date is the start of that day."""
    text = typed.isoformat() if isinstance(typed, date) else str(typed).strip()
    try:
        moment = datetime.fromisoformat(re.sub(r" +(\d):", r" 0\1:", text))
    except ValueError:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) if 2000 <= moment.year < 3000 else None
