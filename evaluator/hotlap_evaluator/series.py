"""The timed calls of one case: how they make samples, and when there are enough."""

import statistics
from collections.abc import Callable

from hotlap_evaluator.statistics import enough_samples, low_decile, summarize
from hotlap_protocol.problem import Sampling
from hotlap_protocol.report import Timing

_SHORT_SECONDS = 100e-6
_CALLS_PER_SHORT_SAMPLE = 8
_OVERTIME = 4


class Series:
    """A GPU adds about 1 µs between two launches on some calls, in a cycle of a few calls.

    The median of single short calls would jump between the two levels, so those are averaged in groups.
    """

    def __init__(self, sampling: Sampling, gated: bool, throttled: Callable[[], bool]) -> None:
        self.gated = gated
        self.excused = 0.0
        """The most that the hand-over may have added to the latest window."""
        self._windows: list[float] = []
        self._unclaimed: list[float] = []
        self._sampling = sampling
        self._throttled = throttled
        self._calls_per_sample = 1
        self._group: list[float] = []
        self._all: list[float] = []
        self._clean: list[float] = []

    def add(self, claimed: float, window: float, excused: float = 0) -> None:
        self.excused = excused
        if not self.calls and self.gated and claimed < _SHORT_SECONDS:
            self._calls_per_sample = _CALLS_PER_SHORT_SAMPLE
        self._windows.append(window)
        self._unclaimed.append(window - claimed)
        self._group.append(claimed)
        if len(self._group) == self._calls_per_sample:
            self._all.append(statistics.fmean(self._group))
            self._group.clear()
            if not self._throttled():
                self._clean.append(self._all[-1])

    @property
    def calls(self) -> int:
        return len(self._windows)

    @property
    def exhausted(self) -> bool:
        """More samples would not change the picture: the card stays throttled, or the clocks disagree."""
        return len(self._all) >= _OVERTIME * self._sampling.min_samples

    @property
    def too_hot(self) -> bool:
        return self.exhausted and len(self._clean) < self._sampling.min_samples

    @property
    def samples(self) -> list[float]:
        return self._all if self.too_hot else self._clean

    def enough(self, elapsed: float) -> bool:
        return not self._group and (self.too_hot or enough_samples(self._clean, elapsed, self._sampling))

    def judge_clock(self, overhead: float) -> float:
        """The call's time by the judge's windows, whose noise only ever adds, so the quiet ones count.

        Each window holds all the work of its call, which bounds the time however the claims are chosen.
        Where calls vary, what each window holds beyond its own claim is the sharper test.
        """
        paired = statistics.median(self.samples) + low_decile(self._unclaimed)
        return max(0.0, max(low_decile(self._windows), paired) - overhead)

    def timing(self, overhead: float, by_judges_clock: bool = False) -> Timing:
        judge_clock = self.judge_clock(overhead)
        added = judge_clock - statistics.median(self.samples) if by_judges_clock else 0
        facts = {
            "calls_per_sample": self._calls_per_sample,
            "dropped": len(self._all) - len(self.samples),
            "host_time_counted": not self.gated,
            "judge_clock": judge_clock,
            "added": added,
        }
        return summarize([sample + added for sample in self.samples]).model_copy(update=facts)
