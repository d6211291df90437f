"""Times one case."""

import statistics
import time
from collections.abc import Mapping
from dataclasses import dataclass

from hotlap_evaluator.exchange.host_messages import CaseFinished
from hotlap_evaluator.gpu_monitor import GpuMonitor
from hotlap_evaluator.judge import plausibility
from hotlap_evaluator.judge.plausibility import Baseline
from hotlap_evaluator.judge.stage import Stage
from hotlap_evaluator.judge.trials import Trials
from hotlap_evaluator.series import Series
from hotlap_protocol.problem import Case, Sampling
from hotlap_protocol.report import PhaseName

_LEAST_PATIENCE = 0.02
_BLOCKS_FORGIVEN = 3
"""Code may wait for the GPU in its first calls only, to capture a graph or to grow its memory."""


@dataclass(frozen=True)
class Sampler:
    stage: Stage
    trials: Trials
    baselines: Mapping[bool, Baseline]
    """By whether the call is gated."""
    sampling: Sampling
    monitor: GpuMonitor | None

    def measure(self, case: Case) -> CaseFinished:
        warm_up = self.trials.run(PhaseName.BENCHMARK)
        gated = self.stage.device == "cuda" and not self.stage.has_host_inputs
        series = self._collect(_LEAST_PATIENCE + 2 * warm_up.wall) if gated else None
        series = series or self._collect(patience=None)
        assert series is not None  # only a gate can block
        margin = self.stage.bench.margin(gated=True) if series.gated else plausibility.HOST_MARGIN
        doubt = plausibility.clock_doubt(*self._clocks(series), margin + series.excused)
        # A gap too small to accuse anyone of is still no gain: the judge's clock then gives the time.
        timing = series.timing(
            self.baselines[series.gated].overhead, by_judges_clock=not (doubt or self._clocks_agree(series))
        )
        doubt = doubt or self._floor_doubt(timing.median, case, warm_up.output_bytes)
        return CaseFinished(
            timing=timing,
            doubt=doubt,
            disturbance="The GPU was throttled for most samples." if series.too_hot else None,
            clocks_mhz=self.monitor.clocks_mhz() if self.monitor else {},
        )

    def _collect(self, patience: float | None) -> Series | None:
        """None if the code keeps waiting for the GPU behind the closed gate."""
        series = Series(
            self.sampling, patience is not None, self.monitor.throttled if self.monitor else lambda: False
        )
        started, blocks = time.monotonic(), 0
        while not (
            series.enough(time.monotonic() - started) and (series.exhausted or self._clocks_agree(series))
        ):
            reading = self.trials.run(PhaseName.BENCHMARK, patience)
            if not reading.blocked:
                series.add(reading.claimed, reading.window, reading.excused)
            elif (blocks := blocks + 1) > _BLOCKS_FORGIVEN + series.calls // 10:
                return None
        return series

    def _clocks(self, series: Series) -> tuple[float, float]:
        """The runner's, then the judge's."""
        return statistics.median(series.samples), series.judge_clock(self.baselines[series.gated].overhead)

    def _clocks_agree(self, series: Series) -> bool:
        return plausibility.clocks_agree(*self._clocks(series), self.stage.bench.margin(series.gated))

    def _floor_doubt(self, median: float, case: Case, output_bytes: int) -> str | None:
        floor = self.stage.bench.floor(case.bytes, output_bytes) if case.bytes else 0
        if self.stage.device == "cuda":
            least = plausibility.least_kernel(self.baselines[True])
            if median < least and output_bytes and not self.stage.output_is_unchanged_input():
                floor = max(floor, least)
        return plausibility.floor_doubt(median, floor)
