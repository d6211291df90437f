"""A worker's life, from its first sandbox to handing back its last job."""

import contextlib
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from hotlap_evaluator.devices import Device
from hotlap_evaluator.evaluator import Evaluator
from hotlap_protocol.job import WorkerHello
from hotlap_worker.site import Site
from hotlap_worker.slot import Slot
from hotlap_worker.wakeups import Wakeups

_HAND_BACK_SECONDS = 15
_DISCONNECT_SECONDS = 0.2

logger = logging.getLogger(__name__)


def run_worker(
    site: Site,
    broker_url: str,
    device: Device,
    bwrap: Path,
    *,
    hidden: Sequence[Path],
    on_ready: Callable[[], None],
) -> NoReturn:
    """Judge the site's jobs until KeyboardInterrupt.

    Raises `SandboxError` before it takes any job, and `SiteError` if the site will not work with it.
    """
    with contextlib.closing(site), Evaluator(device, bwrap, hidden=hidden) as evaluator:
        slot = Slot(site, evaluator)
        slot.greet(WorkerHello(hardware=device.hardware, model=device.model))
        logger.info("ready for %s jobs (%s)", device.hardware, device.model)
        on_ready()
        wakeups = Wakeups(broker_url, device.hardware, slot.drain)
        try:
            wakeups.start()
            raise wakeups.wait()
        finally:
            slot.stop(_HAND_BACK_SECONDS)
            wakeups.stop(_DISCONNECT_SECONDS)
