import random

import pytest

from hotlap_evaluator.timing.statistics import MAX_SAMPLES, enough_samples, median_interval, score, summarize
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
    assert not enough_samples(tight[:11], 0.9, SAMPLING)
    assert enough_samples(tight, 0, SAMPLING)
    assert not enough_samples(loose, 0.9, SAMPLING)
    assert enough_samples(loose, 1, SAMPLING)
    assert enough_samples([1.0, 2.0] * (MAX_SAMPLES // 2), 0, SAMPLING)


def test_costly_calls_may_be_few_if_they_agree():
    assert enough_samples([1.0, 1.01, 1.005], 3, SAMPLING)
    assert enough_samples([1.0, 1.01, 1.005, 1.002, 9], 13, SAMPLING)
    assert not enough_samples([1.0, 1.01], 2, SAMPLING)
    assert not enough_samples([1.0, 1.01, 1.1], 3, SAMPLING)
    assert not enough_samples([1.0] * 12, 12, Sampling(min_samples=13))


@pytest.mark.parametrize(("median", "finest"), [(2e-6, 20e-9), (50e-6, 150e-9), (300e-6, 0.5e-6), (1, 1e-3)])
def test_how_well_a_median_must_be_known(median, finest):
    for share, enough in ((0.99, True), (1.01, False)):
        samples = [median - share * finest, median + share * finest] * 6
        assert enough_samples(samples, 0, Sampling()) is enough


def test_a_summary():
    timing = summarize([1, 2, 3, 4, 5, 9])
    assert (timing.median, timing.mean, timing.min, timing.max) == (3.5, 4, 1, 9)
    assert timing.stdev == pytest.approx(8**0.5)


@pytest.mark.parametrize(("rule", "expected"), [("geomean", 4), ("mean", 5), ("last", 8)])
def test_score_rules(rule, expected):
    value, interval = score([summarize([x / 2, x, x, x, x, 2 * x]) for x in (2, 8)], rule)
    assert (value, interval.low, interval.high) == pytest.approx((expected, expected / 2, expected * 2))
