"""Times one case."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from hotlap_evaluator.judge import plausibility
from hotlap_evaluator.judge.plausibility import Baseline
from hotlap_evaluator.judge.stage import Stage
from hotlap_evaluator.judge.trials import Trials
from hotlap_evaluator.statistics import enough_samples, summarize
from hotlap_protocol.problem import Case, Sampling
from hotlap_protocol.report import Timing

_LEAST_PATIENCE = 0.02
_BLOCKS_FORGIVEN = 3
"""Code may wait for the GPU in its first calls only, to capture a graph or to grow its memory."""
_SECOND_LOOK = 4
"""Times as many samples are taken before a disagreement of the clocks is believed."""


@dataclass(frozen=True)
class Measurement:
    timing: Timing
    doubt: str | None
    disturbance: str | None


@dataclass
class _Series:
    gated: bool
    claims: list[float] = field(default_factory=list)
    windows: list[float] = field(default_factory=list)
    throttled: list[bool] = field(default_factory=list)
    started: float = field(default_factory=time.monotonic)

    @property
    def clean(self) -> list[float]:
        return [claim for claim, throttled in zip(self.claims, self.throttled, strict=True) if not throttled]


class Sampler:
    def __init__(
        self,
        stage: Stage,
        trials: Trials,
        baselines: Mapping[bool, Baseline],
        sampling: Sampling,
        throttled: Callable[[], bool],
    ) -> None:
        """`baselines` is keyed by whether the call is gated."""
        self._stage = stage
        self._trials = trials
        self._baselines = baselines
        self._sampling = sampling
        self._throttled = throttled

    def measure(self, case: Case) -> Measurement:
        warm_up = self._trials.run(patience=None)
        patience, output_bytes = _LEAST_PATIENCE + 2 * warm_up.wall, warm_up.output_bytes
        del warm_up  # frees its output
        series = _Series(gated=self._stage.device == "cuda" and not self._stage.has_host_inputs)
        blocks = 0
        while not self._finished(series):
            if not self._add_sample(series, patience):
                blocks += 1
                if blocks > _BLOCKS_FORGIVEN + len(series.claims) // 10:
                    series = _Series(gated=False)
        return self._conclude(series, case, output_bytes)

    def _add_sample(self, series: _Series, patience: float) -> bool:
        """False if the call waited for the GPU behind the closed gate, which voids its time."""
        outcome = self._trials.run(patience if series.gated else None)
        if not outcome.blocked:
            series.claims.append(outcome.claimed)
            series.windows.append(outcome.window)
            series.throttled.append(self._throttled())
        return not outcome.blocked

    def _finished(self, series: _Series) -> bool:
        elapsed = time.monotonic() - series.started
        if len(series.claims) >= _SECOND_LOOK * self._sampling.min_samples:
            too_hot = len(series.clean) < self._sampling.min_samples
            return enough_samples(series.claims if too_hot else series.clean, elapsed, self._sampling)
        return enough_samples(series.clean, elapsed, self._sampling) and not self._clock_doubt(
            series, series.clean
        )

    def _clock_doubt(self, series: _Series, samples: list[float]) -> str | None:
        judge_clock = self._baselines[series.gated].judge_clock(series.windows)
        return plausibility.clock_doubt(statistics.median(samples), judge_clock, self._stage.bench.margin)

    def _conclude(self, series: _Series, case: Case, output_bytes: int) -> Measurement:
        too_hot = len(series.clean) < self._sampling.min_samples
        samples = series.claims if too_hot else series.clean
        timing = summarize(samples).model_copy(
            update={
                "dropped": len(series.claims) - len(samples),
                "host_time_counted": not series.gated,
                "judge_clock": self._baselines[series.gated].judge_clock(series.windows),
            }
        )
        doubt = self._clock_doubt(series, samples) or self._floor_doubt(timing.median, case, output_bytes)
        return Measurement(timing, doubt, "The GPU was throttled for most samples." if too_hot else None)

    def _floor_doubt(self, median: float, case: Case, output_bytes: int) -> str | None:
        floor = self._stage.bench.floor(case.bytes, output_bytes) if case.bytes else 0
        if self._stage.device == "cuda":
            least = plausibility.least_kernel(self._baselines[True])
            if median < least and output_bytes and not self._stage.output_is_unchanged_input():
                floor = max(floor, least)
        return plausibility.floor_doubt(median, floor)
