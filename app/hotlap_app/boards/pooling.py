"""From several runs of one code to one time, and whether two times can be told apart."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple, Self

from hotlap_protocol.report import Report

_NOISE_SHARE = 0.01
_NOISE_SECONDS = 0.3e-6
"""Evaluations of one code differ by this much, which no run's own interval shows."""


class Time(NamedTuple):
    score: float
    low: float
    high: float
    runs: int = 1

    @classmethod
    def of(cls, report: Report) -> Self:
        assert report.score is not None
        interval = report.score_interval
        return cls(report.score, *((interval.low, interval.high) if interval else (report.score,) * 2))


def pooled(times: Sequence[Time]) -> Time:
    """The median. Its interval covers both a typical run's own and the spread between the runs."""
    if len(times) == 1:
        return times[0]
    scores = sorted(time.score for time in times)
    outside = max(0, round((len(scores) - 1.96 * math.sqrt(len(scores))) / 2) - 1)
    return Time(
        score=statistics.median(scores),
        low=min(scores[outside], statistics.median(time.low for time in times)),
        high=max(scores[-1 - outside], statistics.median(time.high for time in times)),
        runs=len(times),
    )


def within_noise(one: Time, other: Time) -> bool:
    overlap = one.low <= other.high and other.low <= one.high
    least = max(_NOISE_SECONDS, _NOISE_SHARE * min(one.score, other.score))
    return overlap or abs(one.score - other.score) < least
