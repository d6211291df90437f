"""Compiles a submission's files, inside a sandbox."""

import subprocess
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from hotlap_evaluator.exchange.source import ARTIFACT_FOLDER, SUBMISSION_FOLDER, write_files
from hotlap_protocol.build import Target
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.config import Config, read_config


class CompilerError(Exception):
    """The text is what the compiler printed."""


@dataclass(frozen=True)
class Workshop:
    """The build stage and the runner make the same calls, so the runner compiles only what is missing."""

    submission: Bundle
    target: Target
    config: Config
    _current: ClassVar["Workshop | None"] = None

    @classmethod
    def open(cls, submission: Bundle, artifact: Bundle, target: Target) -> "Workshop":
        write_files(submission, SUBMISSION_FOLDER)
        write_files(artifact, ARTIFACT_FOLDER)
        cls._current = cls(submission, target, read_config(submission))
        return cls._current

    @classmethod
    def current(cls) -> "Workshop":
        if cls._current is None:
            raise RuntimeError("This works only in a submission that Hotlap runs. Try `hotlap eval`.")
        return cls._current

    def product(self, name: str, command: Callable[[Path], Sequence[str | Path]]) -> Path:
        """The artifact's file `name`. If it is missing, `command(path)` runs in the submission's folder."""
        path = ARTIFACT_FOLDER / name
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            ran = subprocess.run(
                command(path), cwd=SUBMISSION_FOLDER, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
            )
            printed = ran.stdout.decode(errors="replace")
            if ran.returncode:
                path.unlink(missing_ok=True)
                raise CompilerError(printed)
            sys.stderr.write(printed)
        return path
