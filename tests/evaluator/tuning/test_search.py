"""Which configurations are tried, and in what order."""

import math
import statistics
import subprocess
import sys

import pytest

from hotlap_evaluator.tuning.search import Search
from hotlap_evaluator.tuning.space import Space
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.config import ConfigError, read_config


def space_of(text):
    return Space(read_config(Bundle.of({"hotlap.toml": text.encode()})))


def explore(space, cost, count, affordable):
    search, tried = Search(space), []
    while search.left and len(tried) < count:
        for point in search.take(4, affordable):
            tried.append(space.parameters(point))
            search.tell(point, cost(**tried[-1]))
    return search.name, tried


def test_a_space_that_fits_is_tried_in_order_from_the_submissions_own_values():
    space = space_of(
        "parameters = {A = 4, B = 2, MOST = 8}\ntune.space = {A = [2, 4, 6], B = [0, 2, 3]}\n"
        'tune.restrictions = ["A % B == 0", "B > 0", "A + B <= MOST"]'
    )
    name, tried = explore(space, lambda **_: 1, 99, affordable=3)
    assert (name, [tuple(values.values()) for values in tried]) == ("exhaustive", [(4, 2), (2, 2), (6, 2)])


@pytest.mark.parametrize(
    ("restriction", "message"),
    [
        ("A > 9", "no configuration meets them all"),
        ("4 % A == 0", "tune.restrictions[0]: '4 % A == 0': with A=0, "),
        ("A > 0, A < 2", "neither true nor false"),
        ("9 ** 9 ** 9 > A", "too large"),
    ],
)
def test_a_restriction_that_cannot_be_applied(restriction, message):
    with pytest.raises(ConfigError) as caught:
        space_of(f'[tune]\nrestrictions = ["{restriction}"]\nspace.A = [1, 0]')
    assert message in str(caught.value)


SIZES = [2**power for power in (5, 0, 9, 1, 8, 2, 7, 3, 6, 4)]
LARGE = f"""
[tune]
restrictions = ["m * n <= 4096"]
space = {{m = {SIZES}, n = {SIZES}, k = {SIZES}, kind = ["a", "b", "c"], fast = [false, true]}}
"""


def bowl(m, n, k, kind, fast):
    """Lowest at 1. The largest k fails."""
    steps = math.log2(m / 64) ** 2 + math.log2(n / 16) ** 2 + math.log2(k / 4) ** 2
    return None if k == 512 else 1 + steps + 2 * (kind != "b") + 2 * (not fast)


def test_a_large_space_is_searched_by_optuna_the_same_way_each_time():
    space = space_of(LARGE)
    name, tried = explore(space, bowl, 60, affordable=60)
    assert (space.size, name) == (4740, "Optuna TPE")
    assert len({tuple(values.values()) for values in tried}) == 60
    assert all(values["m"] * values["n"] <= 4096 for values in tried)
    costs = [bowl(**values) or math.inf for values in tried]
    assert statistics.median(costs[40:]) < statistics.median(costs[:8]) / 2  # the first are drawn at random
    assert explore(space, bowl, 20, affordable=60)[1] == tried[:20]


def test_optuna_can_use_up_a_space_in_which_everything_fails():
    space = space_of('tune.space = {a = [1, 2, 3, 4], b = ["x", 1, true], c = [7]}')
    _, tried = explore(space, lambda **_: None, 99, affordable=0)
    assert len(set(map(repr, tried))) == len(tried) == 12


@pytest.mark.parametrize(("module", "loaded"), [("tuning", []), ("tuning.run", ["numpy"])])
def test_the_host_loads_heavy_libraries_only_when_it_needs_them(module, loaded):
    heavy = "[name for name in ('numpy', 'optuna', 'torch') if name in sys.modules]"
    code = f"import sys, hotlap_evaluator.{module}; print({heavy})"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == f"{loaded}\n"
    )
