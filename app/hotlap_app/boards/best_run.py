"""Which of an entrant's runs stands on a board, and with what time."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from hotlap_app.boards.pooling import Time, pooled
from hotlap_app.models.boards import Board, Remeasurement
from hotlap_protocol.report import Verdict

FINALIST, OTHER = 0, 1
MAX_FAILED_CODES = 3
"""An entrant with this many failures at the close is off the final board."""
DOUBTS_ALLOWED = 1
"""A busy host can make an honest run `suspect`, or keep us from judging it."""
_SLOWDOWN = 1.1


class Run(NamedTuple):
    submission_id: int
    evaluation_id: int
    user_id: int
    code: str
    time: Time
    languages: Sequence[str] = ()
    uploaded_at: datetime = datetime.min.replace(tzinfo=UTC)


class Choice(NamedTuple):
    """They sort as a board does."""

    tier: int
    score: float
    first: Run
    time: Time


def best_run(runs: Iterable[Run]) -> Choice:
    return min(_choice(OTHER, [run], run.time) for run in runs)


def best_code(runs: Iterable[Run]) -> Choice:
    return min(_choice(OTHER, same, pooled([run.time for run in same])) for same in _by_code(runs))


def personal_bests(runs: Iterable[Run], *, pooling: bool) -> list[tuple[Run, float]]:
    """Each that beat all the earlier uploads. Pooled code has its time of today, at its first upload."""
    pools = _by_code(runs) if pooling else ([run] for run in runs)
    bests: list[tuple[Run, float]] = []
    for same in sorted(pools, key=lambda same: (min(same).uploaded_at, min(same).submission_id)):
        score = pooled([run.time for run in same]).score
        if not bests or score < bests[-1][1]:
            bests.append((min(same), score))
    return bests


def best_at_close(
    runs: Iterable[Run], board: Board, remeasured: Mapping[int, Sequence[Remeasurement]]
) -> Choice | None:
    """`remeasured` is by submission, oldest first."""
    choices, failures = [], 0
    for same in _by_code(runs):
        again = [one for run in same for one in remeasured.get(run.submission_id, ())]
        if failure_among(again):
            failures += 1
            continue
        tier, time = OTHER, pooled([run.time for run in same])
        passed = {one.series_id: one for one in again if one.verdict is Verdict.PASSED}
        if board.is_decided and board.series_id in passed:
            tier, time = FINALIST, time_of(passed[board.series_id])
        elif passed and (first := passed[min(passed)]).has_slowed:
            time = time_of(first)  # only the first, so that the choice of finalists cannot swing for ever
        choices.append(_choice(tier, same, time))
    return min(choices, default=None) if failures < MAX_FAILED_CODES else None


def slowed(ratios: Mapping[int, float]) -> set[int]:
    """`ratios` are new times over earlier ones. A worker that is slower for all leaders slows none."""
    drift = max(1.0, min(ratios.values())) if len(ratios) > 1 else 1.0
    return {leader for leader, ratio in ratios.items() if ratio > drift * _SLOWDOWN}


def failure_among(again: Sequence[Remeasurement]) -> Remeasurement | None:
    verdicts = Counter(one.verdict for one in again)
    excused = {Verdict.PASSED, Verdict.SYSTEM_ERROR}
    if verdicts[Verdict.SUSPECT] <= DOUBTS_ALLOWED:
        excused.add(Verdict.SUSPECT)
    return next((one for one in reversed(again) if one.verdict not in excused), None)


def time_of(one: Remeasurement) -> Time:
    assert one.score is not None
    return Time(one.score, one.low or one.score, one.high or one.score, one.runs, one.cases)


def _by_code(runs: Iterable[Run]) -> Iterable[list[Run]]:
    codes: dict[str, list[Run]] = {}
    for run in runs:
        codes.setdefault(run.code, []).append(run)
    return codes.values()


def _choice(tier: int, same: Sequence[Run], time: Time) -> Choice:
    return Choice(tier, time.score, min(same), time)
