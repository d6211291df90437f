"""From several runs of one code to one time, and whether two times can be told apart."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple, Self

from hotlap_protocol.report import Report

_NOISE_SHARE = 0.01
_NOISE_SECONDS = 0.15e-6
"""The measured range of evaluations of one code, which no run's own interval shows."""


class Time(NamedTuple):
    score: float
    low: float
    high: float
    runs: int = 1
    cases: Sequence[float] = ()

    @classmethod
    def of(cls, report: Report) -> Self:
        assert report.score is not None
        interval = report.score_interval
        low, high = (interval.low, interval.high) if interval else (report.score,) * 2
        return cls(
            report.score, low, high, cases=[case.timing.median for case in report.cases if case.timing]
        )


def pooled(times: Sequence[Time]) -> Time:
    """The median, with the cases of the middle run or the mean of the middle two.

    Its interval covers both a typical run's own and the spread between the runs.
    """
    if len(times) == 1:
        return times[0]
    times = sorted(times, key=lambda time: time.score)
    scores = [time.score for time in times]
    below, above = times[(len(times) - 1) // 2], times[len(times) // 2]
    outside = max(0, round((len(scores) - 1.96 * math.sqrt(len(scores))) / 2) - 1)
    return Time(
        score=statistics.median(scores),
        low=min(scores[outside], statistics.median(time.low for time in times)),
        high=max(scores[-1 - outside], statistics.median(time.high for time in times)),
        runs=len(times),
        cases=[(one + other) / 2 for one, other in zip(below.cases, above.cases, strict=False)],
    )


def within_noise(one: Time, other: Time) -> bool:
    return are_close(*one[:3], *other[:3])


def are_close(
    score: float, low: float, high: float, other_score: float, other_low: float, other_high: float
) -> bool:
    if low <= other_high and other_low <= high:
        return True
    return abs(score - other_score) < max(_NOISE_SECONDS, _NOISE_SHARE * min(score, other_score))
