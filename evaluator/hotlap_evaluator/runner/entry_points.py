"""A loaded submission, as the runner calls it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Submission:
    kernel: Callable[[Any], Any]
    prepare: Callable[[Any, Mapping[str, int | float]], Any] | None = None
    """Takes the data and the case's numbers."""
