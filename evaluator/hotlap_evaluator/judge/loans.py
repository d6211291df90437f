"""Maps the GPU memory that the runner lends, in which its outputs lie."""

import os

import torch

from hotlap_evaluator.exchange import memory
from hotlap_evaluator.exchange.cuda import DriverError
from hotlap_evaluator.exchange.runner_messages import Lend
from hotlap_evaluator.judge.link import RunnerLink
from hotlap_evaluator.judge.verdicts import broke_protocol
from hotlap_protocol.hardware import DeviceKind


class Borrower:
    def __init__(self, device: DeviceKind, runner: RunnerLink) -> None:
        self._device = device
        self._runner = runner
        self.loans: dict[int, torch.Tensor] = {}

    def accept(self, offer: Lend) -> None:
        if self._device != "cuda":
            raise broke_protocol("GPU memory in a CPU job")
        self.loans.pop(offer.slot, None)
        try:
            if blocks := [(self._import_block(), size) for size in offer.sizes]:
                self.loans[offer.slot] = memory.join_blocks(blocks)
        except DriverError as error:
            raise broke_protocol("memory that it cannot map") from error

    def _import_block(self) -> object:
        fd = self._runner.receive_fd()
        try:
            return memory.import_block(fd)
        finally:
            os.close(fd)
