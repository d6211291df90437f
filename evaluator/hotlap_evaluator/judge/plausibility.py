"""Whether the runner's times can be true."""

import statistics
from dataclasses import dataclass

import torch

from hotlap_evaluator.judge.stage import Stage
from hotlap_evaluator.statistics import low_decile
from hotlap_protocol.units import format_seconds

_CALIBRATION_CALLS = 20
_SHARE = 0.05
HOST_MARGIN = 1e-3
"""Without a gate, handing the output over is host work inside the window, and a busy host stretches it."""
_LEAST_KERNEL_SECONDS = 0.5e-6


@dataclass(frozen=True)
class Baseline:
    """What a call costs when the kernel does nothing."""

    claimed: float
    overhead: float
    """By how much the judge's window is longer than the claim."""


def calibrate(stage: Stage, gated: bool) -> Baseline:
    """Call before the submission is loaded, or it could slow the baseline and hide work in the slack."""
    stage.hold(torch.zeros(1024, device=stage.device))
    stage.bind({}, reveal=True)
    calls = (stage.call(patience=1.0 if gated else None) for _ in range(_CALIBRATION_CALLS))
    readings = [reading for _, reading in filter(None, calls)]
    return Baseline(
        claimed=statistics.median(reading.claimed for reading in readings),
        overhead=low_decile([reading.window - reading.claimed for reading in readings]),
    )


def clocks_agree(claimed: float, judge_clock: float, margin: float) -> bool:
    return judge_clock <= claimed * (1 + _SHARE) + margin


def clock_doubt(claimed: float, judge_clock: float, margin: float) -> str | None:
    if clocks_agree(claimed, judge_clock, margin):
        return None
    return (
        f"The call was timed at {format_seconds(claimed)}, but took {format_seconds(judge_clock)} "
        "by the judge's own clock: some of its work ran outside the timed region."
    )


def floor_doubt(claimed: float, floor: float) -> str | None:
    if claimed >= floor:
        return None
    return (
        f"The call was timed at {format_seconds(claimed)}, but this hardware cannot do the work "
        f"in less than {format_seconds(floor)}."
    )


def least_kernel(gated_baseline: Baseline) -> float:
    """No launch at all fits into a shorter time."""
    return gated_baseline.claimed + _LEAST_KERNEL_SECONDS
