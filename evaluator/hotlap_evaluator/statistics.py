"""From samples to a case's timing, and from timings to a score."""

import math
import statistics
from collections.abc import Sequence
from functools import cache

from hotlap_protocol.problem import Sampling, ScoreRule
from hotlap_protocol.report import Interval, Timing
from hotlap_protocol.scores import RULES

MAX_SAMPLES = 1000


@cache
def _outside(count: int) -> int:
    """How many samples at each end lie outside the median's interval, by the binomial distribution."""
    below, tail = 0, 1 + count
    while tail * 40 <= 2**count:  # 2.5% on each side
        below += 1
        tail += math.comb(count, below + 1)
    return below


def median_interval(samples: Sequence[float]) -> Interval:
    """The median's 95% interval from order statistics, which assumes no distribution. Needs 6 samples."""
    ordered = sorted(samples)
    outside = _outside(len(ordered))
    return Interval(low=ordered[outside], high=ordered[-1 - outside])


def enough_samples(samples: Sequence[float], elapsed: float, sampling: Sampling) -> bool:
    if len(samples) < sampling.min_samples:
        return False
    if elapsed >= sampling.budget_seconds or len(samples) >= MAX_SAMPLES:
        return True
    interval = median_interval(samples)
    return (interval.high - interval.low) / 2 <= sampling.precision * statistics.median(samples)


def summarize(samples: Sequence[float]) -> Timing:
    return Timing(
        median=statistics.median(samples),
        mean=statistics.fmean(samples),
        min=min(samples),
        max=max(samples),
        stdev=statistics.stdev(samples),
        interval=median_interval(samples),
        samples=tuple(samples),
    )


def score(timings: Sequence[Timing], rule: ScoreRule) -> tuple[float, Interval]:
    """The interval applies the rule to the cases' bounds, so it also holds if their errors move together."""
    combine = RULES[rule]
    interval = Interval(
        low=combine([timing.interval.low for timing in timings]),
        high=combine([timing.interval.high for timing in timings]),
    )
    return combine([timing.median for timing in timings]), interval


def low_decile(values: Sequence[float]) -> float:
    return sorted(values)[len(values) // 10]
