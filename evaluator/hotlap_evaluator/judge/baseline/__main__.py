"""Usage: python -m hotlap_evaluator.judge.baseline JUDGE_FD"""

import pickle
import socket
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from hotlap_evaluator.exchange.channel import Channel, ChannelClosedError
from hotlap_evaluator.exchange.host_messages import BaselineTimed
from hotlap_evaluator.exchange.layout import unpack
from hotlap_evaluator.exchange.source import PROBLEM_FOLDER, import_file
from hotlap_evaluator.judge.baseline.messages import REQUEST
from hotlap_evaluator.judge.problem_code import REFERENCE, failure

_BUDGET_SECONDS = 0.5
_MOST_CALLS = 15


def main(judge_fd: str) -> None:
    judge = Channel(socket.socket(fileno=int(judge_fd)), REQUEST)
    sys.path.insert(0, str(PROBLEM_FOLDER))
    try:
        function = import_file("reference", REFERENCE).cpu_baseline
        while True:
            request = judge.receive()
            judge.send(BaselineTimed(index=request.index, seconds=_time(function, Path(request.inputs))))
    except ChannelClosedError:
        raise
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        judge.send(failure(error))
    while True:  # the judge may still be sending
        judge.receive()


def _time(function: Callable[[Any], object], inputs: Path) -> float:
    with inputs.open("rb") as file:
        layout, regions = pickle.load(file)
    inputs.unlink()
    times: list[float] = []
    while sum(times) < _BUDGET_SECONDS and len(times) < _MOST_CALLS:
        # A copy for each call, or a sort in place would get sorted inputs.
        data = unpack(layout, {name: torch.from_numpy(region).clone() for name, region in regions.items()})
        started = time.perf_counter()
        function(data)
        times.append(time.perf_counter() - started)
    return statistics.median_low(times)


if __name__ == "__main__":
    with suppress(ChannelClosedError):
        main(*sys.argv[1:])
