"""Has the runner record a call, on inputs that are never scored."""

import time
from typing import NamedTuple

import torch

from hotlap_evaluator.exchange.control import Description
from hotlap_evaluator.exchange.recording import Recording
from hotlap_evaluator.exchange.runner_messages import NeedsRoom, NotRecorded, Record, Recorded
from hotlap_evaluator.judge.call_driver import CallDriver
from hotlap_evaluator.judge.replay import reasons
from hotlap_evaluator.judge.replay.reasons import NotReplayableError
from hotlap_evaluator.judge.runner_link import MalformedError, RunnerLink, require
from hotlap_evaluator.judge.verdicts import VerdictError
from hotlap_protocol.report import Verdict

_MOST_ORDERS = 8
_WARM_UP_CALLS = 3
"""Code may change its ways in its first calls, to capture a graph or to grow its memory."""
_WARM_UP_SECONDS = 0.02
_SECONDS_BEFORE_GIVING_UP = 0.5


class RecordedCall(NamedTuple):
    recording: Recording
    output: Description
    seconds: float
    """What it took with its host time, and with recording it."""


def record(call_driver: CallDriver, runner: RunnerLink, cubins_fd: int) -> RecordedCall:
    """The runner's memory before the call is then in the region `saved`."""
    if call_driver.has_host_inputs:
        raise NotReplayableError(reasons.HOST_INPUTS)
    call_driver.end_exports()
    if "saved" not in call_driver.shared:
        call_driver.share("saved", 0)
    inputs = call_driver.shared["inputs"][: call_driver.held_bytes().numel()]
    calls, spent = 0, 0.0
    for _ in range(_MOST_ORDERS):
        inputs.copy_(call_driver.held_bytes())
        torch.cuda.synchronize()
        started = time.monotonic()
        answer = _ask(runner, cubins_fd)
        if isinstance(answer, NeedsRoom):
            call_driver.share("saved", answer.size)
            continue
        calls, spent = calls + 1, spent + (seconds := time.monotonic() - started)
        patience = _WARM_UP_SECONDS if isinstance(answer, Recorded) else _SECONDS_BEFORE_GIVING_UP
        if calls > _WARM_UP_CALLS or (
            not answer.warming_up and (calls == _WARM_UP_CALLS or spent > patience)
        ):
            if isinstance(answer, NotRecorded):
                raise NotReplayableError(answer.reason)
            return RecordedCall(answer.recording, call_driver.page.description(), seconds)
    raise NotReplayableError(reasons.TOO_LARGE)


def _ask(runner: RunnerLink, cubins_fd: int) -> Recorded | NotRecorded | NeedsRoom:
    try:
        answer = runner.ask_for_files(Record(), [cubins_fd])
    except MalformedError as error:
        raise reasons.failed("the recording is malformed") from error
    except VerdictError as error:
        if error.conclusion.verdict is Verdict.RESOURCE_LIMIT:  # perhaps for the sake of `saved`
            raise NotReplayableError(reasons.TOO_LARGE) from error
        raise
    return answer if isinstance(answer, NotRecorded | NeedsRoom) else require(Recorded, answer)
