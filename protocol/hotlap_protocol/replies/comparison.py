"""Two submissions side by side: a `head` against its `base`."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from hotlap_protocol.base import Model
from hotlap_protocol.report import Interval, Mode, Verdict


class Mark(StrEnum):
    FASTER = "faster"
    SLOWER = "slower"
    WITHIN_NOISE = "within_noise"
    ONLY_BASE = "only_base"
    ONLY_HEAD = "only_head"


class Measured(Model):
    """`timed_by` and `live_reason` are a case's, as in its report."""

    seconds: float
    interval: Interval
    timed_by: Literal["replay", "live"] | None = None
    live_reason: str = ""


class Change(Model):
    """`percent` is above 0 where the head takes longer, and null unless both have a time."""

    name: str
    base: Measured | None
    head: Measured | None
    percent: float | None
    mark: Mark


class Side(Model):
    id: int
    user: str
    problem: str
    version: int
    hardware: str
    method: str
    mode: Mode
    submitted_at: datetime
    verdict: Verdict
    languages: list[str]


class Caveat(Model):
    """`code` is `problem`, `hardware`, `version`, `method`, `cases`, `software` or `verdict`."""

    code: str
    message: str


class FileChange(Model):
    """`diff` is in unified form, and null for a binary file or one with too many changes."""

    path: str
    change: Literal["added", "removed", "changed"]
    diff: str | None


class Comparison(Model):
    """`score` is null where neither has one. `files` leaves out those that are the same."""

    base: Side
    head: Side
    score: Change | None
    cases: list[Change]
    warnings: list[Caveat]
    files: list[FileChange]
