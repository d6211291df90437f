import itertools
import random

import pytest

from hotlap_evaluator.series import Series
from hotlap_evaluator.statistics import MAX_SAMPLES, enough_samples, median_interval, score, summarize
from hotlap_protocol.problem import Sampling

SAMPLING = Sampling(min_samples=12, precision=0.01, budget_seconds=1)


@pytest.mark.parametrize(("count", "low", "high"), [(6, 1, 6), (10, 2, 9), (20, 6, 15), (100, 40, 61)])
def test_the_interval_takes_the_textbook_ranks(count, low, high):
    interval = median_interval(range(count, 0, -1))
    assert (interval.low, interval.high) == (low, high)


def test_the_interval_covers_the_true_median_of_a_skewed_distribution():
    generator = random.Random(0)
    intervals = [median_interval([generator.lognormvariate(0, 1) for _ in range(30)]) for _ in range(2000)]
    assert 0.94 < sum(interval.low <= 1 <= interval.high for interval in intervals) / 2000 < 0.98


def test_when_sampling_stops():
    tight, loose = [1.0] * 12, [1.0, 2.0] * 6
    assert not enough_samples(tight[:11], 99, SAMPLING)
    assert enough_samples(tight, 0, SAMPLING)
    assert not enough_samples(loose, 0.9, SAMPLING)
    assert enough_samples(loose, 1, SAMPLING)
    assert enough_samples([1.0, 2.0] * (MAX_SAMPLES // 2), 0, SAMPLING)


def test_a_summary():
    timing = summarize([1, 2, 3, 4, 5, 9])
    assert (timing.median, timing.mean, timing.min, timing.max) == (3.5, 4, 1, 9)
    assert timing.stdev == pytest.approx(8**0.5)


@pytest.mark.parametrize(("rule", "expected"), [("geomean", 4), ("mean", 5), ("last", 8)])
def test_score_rules(rule, expected):
    value, interval = score([summarize([x / 2, x, x, x, x, 2 * x]) for x in (2, 8)], rule)
    assert (value, interval.low, interval.high) == pytest.approx((expected, expected / 2, expected * 2))


def collect(claims, throttled, gated=True):
    series = Series(SAMPLING, gated, throttled.__next__)
    while not series.enough(elapsed=0):
        series.add(next(claims), window=0)
    return series


def test_short_gated_calls_are_averaged_over_the_launch_cycle():
    timing = collect(itertools.cycle([8e-6, 8e-6, 9e-6, 9e-6]), itertools.repeat(False)).timing(0)
    assert (timing.calls_per_sample, timing.samples) == (8, pytest.approx([8.5e-6] * 12))


def test_throttled_samples_are_dropped():
    series = collect(itertools.cycle([1.0, 5.0]), itertools.cycle([False, True]))
    assert (series.too_hot, series.timing(0).samples, series.timing(0).dropped) == (False, (1.0,) * 12, 11)


def test_a_card_that_stays_throttled_ends_the_series():
    series = collect(itertools.repeat(5.0), itertools.repeat(True))
    assert (series.too_hot, len(series.samples)) == (True, 48)


def judge_clock(calls):
    series = Series(SAMPLING, gated=False, throttled=lambda: False)
    for claimed, true in calls:
        series.add(claimed, window=true + 500)
    return series.judge_clock(overhead=500)


def test_the_judges_clock_ignores_delays_but_not_lies():
    varied = range(100, 301, 10)
    assert judge_clock((time, time + (900 if time % 30 else 0)) for time in varied) == 200
    assert judge_clock((time, time + 100) for time in varied) == 300
    assert judge_clock([(1, 100)] * 12 + [(100, 100)] * 8) == 100
