"""A worker's life, from its first sandbox to handing back its last job."""

import contextlib
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from hotlap_evaluator.build import Builder
from hotlap_evaluator.devices import Device
from hotlap_evaluator.evaluator import Evaluator
from hotlap_protocol.hardware import CPU
from hotlap_worker.build_slot import BuildSlot
from hotlap_worker.claims import Claims
from hotlap_worker.hello import builder_hello, runner_hello
from hotlap_worker.site import Site
from hotlap_worker.slot import Slot
from hotlap_worker.turns import Turns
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
    cache: Path | None = None,
) -> NoReturn:
    """Judge the site's jobs until KeyboardInterrupt.

    Raises `SandboxError` before it takes any job, and `SiteError` if the site will not work with it.
    """
    with contextlib.closing(site), Evaluator(device, bwrap, hidden=hidden, cache=cache) as evaluator:
        slot, hello = Slot(site, evaluator, Turns(cache) if cache else None), runner_hello(device)
        slot.greet(hello)
        logger.info("ready for %s jobs (%s) in %s", device.hardware, device.model, ", ".join(hello.languages))
        on_ready()
        _serve(slot, Wakeups(broker_url, device.hardware, slot.drain, queue=hello.queue, poll=slot.poll))


def run_builder(
    site: Site,
    broker_url: str,
    bwrap: Path,
    *,
    hidden: Sequence[Path],
    on_ready: Callable[[], None],
    cache: Path,
) -> NoReturn:
    """Compile the site's jobs until KeyboardInterrupt. Raises as `run_worker` does."""

    def check_sandbox() -> None:
        with Builder(bwrap, hidden=hidden, cache=cache):
            pass

    with contextlib.closing(site), Builder(bwrap, hidden=hidden, cache=cache) as builder:
        slot, hello = BuildSlot(site, builder, check_sandbox, Turns(cache)), builder_hello(builder.toolchain)
        slot.greet(hello)
        logger.info("ready to build for %s", hello.runtime)
        on_ready()
        _serve(slot, Wakeups(broker_url, CPU, slot.drain, queue=hello.queue, poll=slot.poll))


def _serve(slot: Claims, wakeups: Wakeups) -> NoReturn:
    try:
        wakeups.start()
        raise wakeups.wait()
    finally:
        slot.stop(_HAND_BACK_SECONDS)
        wakeups.stop(_DISCONNECT_SECONDS)
