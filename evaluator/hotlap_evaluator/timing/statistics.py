"""From samples to a case's timing, and from timings to a score."""

import math
import statistics
from collections.abc import Sequence
from functools import cache

from hotlap_protocol.problem import Sampling, ScoreRule
from hotlap_protocol.report import Interval, Timing
from hotlap_protocol.scores import RULES

MAX_SAMPLES = 1000
FEWEST_SAMPLES = 3
"""Enough where each is costly and they agree, unless the problem asks for more than the default."""
_AGREEMENT = 0.02
_FINEST_SECONDS = 20e-9
"""No GPU's clock ticks faster, so no median needs to be known better."""
_SHORT_PRECISION, _SHORT_SECONDS = 0.003, 0.5e-6
"""Nor better than the smaller of these, by which two evaluations differ anyway."""


@cache
def _outside(count: int) -> int:
    """How many samples at each end lie outside the median's interval, by the binomial distribution."""
    below, tail = 0, 1 + count
    while tail * 40 <= 2**count:  # 2.5% on each side
        below += 1
        tail += math.comb(count, below + 1)
    return below


def median_interval(samples: Sequence[float]) -> Interval:
    """The median's 95% interval from order statistics, which assumes no distribution.

    Of fewer than 6 samples it is their range, which holds the median less surely.
    """
    ordered = sorted(samples)
    outside = _outside(len(ordered))
    return Interval(low=ordered[outside], high=ordered[-1 - outside])


def enough_samples(samples: Sequence[float], elapsed: float, sampling: Sampling) -> bool:
    if len(samples) < sampling.min_samples:
        is_costly = elapsed >= sampling.budget_seconds and sampling.min_samples <= Sampling().min_samples
        return is_costly and len(samples) >= FEWEST_SAMPLES and _agree(samples)
    if elapsed >= sampling.budget_seconds or len(samples) >= MAX_SAMPLES:
        return True
    interval = median_interval(samples)
    median = statistics.median(samples)
    wanted = max(sampling.precision * median, min(_SHORT_PRECISION * median, _SHORT_SECONDS), _FINEST_SECONDS)
    return (interval.high - interval.low) / 2 <= wanted


def _agree(samples: Sequence[float]) -> bool:
    """The two beside the median do, so that one slow call does not cost nine more."""
    ordered, middle = sorted(samples), (len(samples) - 1) // 2
    return ordered[len(samples) // 2 + 1] - ordered[middle - 1] <= _AGREEMENT * ordered[middle]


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
