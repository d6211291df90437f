"""How cases and boards were timed, in words for every channel. Values are read as JSON has them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

Json = Mapping[str, Any]


class TimingLabels:
    """How each of some cases was timed. A reason is told once, and has a number if there are several."""

    def __init__(self, timings: Iterable[Json | None]) -> None:
        known = [timing for timing in timings if timing and timing.get("timed_by")]
        self.are_known = bool(known)
        self._reasons = list(dict.fromkeys(filter(None, (timing["live_reason"] for timing in known))))

    @classmethod
    def of_cases(cls, cases: Sequence[Json]) -> "TimingLabels":
        return cls(case["timing"] for case in cases)

    @classmethod
    def of_changes(cls, changes: Sequence[Json]) -> "TimingLabels":
        return cls(change[side] for change in changes for side in ("base", "head"))

    def label(self, timing: Json | None) -> str:
        """Empty under the timing methods that had no replay."""
        if not timing or not timing.get("timed_by"):
            return ""
        return f"{timing['timed_by']}{self._number(timing['live_reason'])}"

    def label_change(self, change: Json) -> str:
        """Both sides of a comparison's case, where they differ."""
        base, head = self.label(change["base"]), self.label(change["head"])
        if base == head or not (change["base"] and change["head"]):
            return base or head
        return f"{base or 'earlier method'} to {head or 'earlier method'}"

    def reasons(self) -> list[str]:
        return [f"Timed live{self._number(reason)}: {reason}" for reason in self._reasons]

    def other_notes(self, notes: Iterable[str]) -> list[str]:
        """A report's notes repeat its cases' reasons."""
        return [note for note in notes if not any(reason in note for reason in self._reasons)]

    def _number(self, reason: str) -> str:
        return f" ({self._reasons.index(reason) + 1})" if reason and len(self._reasons) > 1 else ""


def describe_retiming(retiming: Json) -> str:
    """How far a board's move to a new timing method is, and what holds it up."""
    done, total = retiming["done"], retiming["total"]
    parts = [
        f"Submissions measured again by {retiming['method']}: {done:,} of {total:,}.",
        retiming["waiting"],
    ]
    if unjudged := retiming["unjudged"]:
        parts.append(
            f"Hotlap could not judge submission {', '.join(map(str, unjudged))}, and will try again."
        )
    return " ".join(filter(None, parts))


def describe_board_method(board: Json) -> str:
    """What a reader of a board must know about its timing method. Mostly nothing."""
    method, usual, retiming = board["method"], board["usual_method"], board["retiming"]
    if retiming and method == usual:
        return (
            f"Hotlap has a new timing method. This board keeps its times by {method} until all are measured "
            f"again, and then switches over whole. New uploads count, and appear at the switch. "
        ) + describe_retiming(retiming)
    if retiming and method == retiming["method"]:
        return f"This board is not complete yet. {describe_retiming(retiming)}"
    if usual and method != usual:
        return f"These times are by the timing method {method}. The ranks that count are by {usual}."
    return ""
