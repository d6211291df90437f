"""From one figure for each case to one for the problem."""

import statistics
from collections.abc import Callable, Sequence

from hotlap_protocol.problem import ScoreRule

RULES: dict[ScoreRule, Callable[[Sequence[float]], float]] = {
    "geomean": statistics.geometric_mean,
    "mean": statistics.fmean,
    "last": lambda values: values[-1],
}
