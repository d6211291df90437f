"""Whether a slot may work. It reports what it finds of itself, and the site decides."""

import logging
import math
import threading
import time
from collections.abc import Callable

from hotlap_evaluator.devices.monitor import CardError
from hotlap_evaluator.sandbox import SandboxError
from hotlap_protocol.base import shorten
from hotlap_protocol.card import Card
from hotlap_protocol.job import Health
from hotlap_worker.site import Site

_IDLE_CHECK_SECONDS = 60

logger = logging.getLogger(__name__)


class HealthChecks:
    def __init__(
        self,
        site: Site,
        prepare: Callable[[], None],
        check_card: Callable[[], Card] | None,
        stopping: threading.Event,
    ) -> None:
        """`prepare` returns once a job could start."""
        self._site = site
        self._prepare = prepare
        self._check_card = check_card
        self._stopping = stopping
        self._passed_at = -math.inf
        self._set_aside: str | None = None

    def is_fit(self, *, afresh: bool = False) -> bool:
        """A slot that is set aside loses its job. `afresh` checks a card even if one just passed."""
        is_due = time.monotonic() > self._passed_at + _IDLE_CHECK_SECONDS
        try:
            self._prepare()
            if not is_due and not (afresh and self._check_card):
                return True
            health = Health(card=self._check_card() if self._check_card else None)
        except (SandboxError, CardError, OSError) as error:
            if self._stopping.is_set():  # which ends the sandboxes
                return False
            health = Health(fault=shorten(str(error), 4000))
        self._passed_at = -math.inf
        was, self._set_aside = self._set_aside, self._site.tell_health(health)
        if self._set_aside is None:
            self._passed_at = time.monotonic()
            if was is not None:
                logger.info("taking jobs again")
        elif was is None:
            logger.error("set aside, and taking no jobs. %s", self._set_aside)
        return self._set_aside is None
