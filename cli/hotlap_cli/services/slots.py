"""A host's slots, each a `hotlap worker` process of its own, so that one's trouble spares the others."""

import contextlib
import logging
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from hotlap_cli.system.processes import describe_exit, die_with_parent, python_module
from hotlap_protocol.job import Joined
from hotlap_worker.signals import Drain
from hotlap_worker.site import Site, SiteUnavailableError, TokenRefusedError

_LOOK_SECONDS = 0.2
_JOIN_AGAIN_SECONDS = 1
_LONGEST_REST_SECONDS = 60
_STEADY_SECONDS = 120
"""A slot that has lived this long is restarted at once."""
_HAND_BACK_SECONDS = 25

logger = logging.getLogger(__name__)


class _Slot:
    def __init__(self, name: str, site_url: str, token: str, arguments: Sequence[str]) -> None:
        self.name = name
        self.is_revoked = False
        self._site_url = site_url
        self._token = token
        self._command = python_module("hotlap_cli", "worker", "--site", site_url, *arguments)
        self._process: subprocess.Popen[bytes] | None = None
        self._started_at = self._start_at = self._rest = 0.0

    @property
    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def keep_running(self) -> None:
        if self._process is not None and self._process.poll() is not None:
            self._mourn(describe_exit(self._process.returncode))
        if self._process is None and not self.is_revoked and time.monotonic() >= self._start_at:
            self._started_at = time.monotonic()
            self._process = subprocess.Popen(
                self._command,
                env=os.environ | {"HOTLAP_WORKER_TOKEN": self._token},
                stdin=subprocess.DEVNULL,
                start_new_session=True,  # Ctrl-C reaches only us
                preexec_fn=die_with_parent(),
            )

    def send(self, signum: signal.Signals) -> None:
        if self._process is not None:
            self._process.send_signal(signum)

    def _mourn(self, ending: str) -> None:
        self._process = None
        with contextlib.closing(Site(self._site_url, self._token)) as site:
            self.is_revoked = not site.leave()  # from now it does not count as capacity
        if self.is_revoked:
            logger.error("%s stays down, as the site refuses its token", self.name)
            return
        was_steady = time.monotonic() > self._started_at + _STEADY_SECONDS
        self._rest = 0 if was_steady else min(2 * self._rest + 1, _LONGEST_REST_SECONDS)
        self._start_at = time.monotonic() + self._rest
        logger.warning("%s %s. Restarting it in %g s", self.name, ending, self._rest)


def run_host(
    site: Site, roles: Mapping[str, Sequence[str]], *, drain_seconds: float, health_file: Path | None
) -> NoReturn:
    """Keep a slot running for each role, with its arguments, until KeyboardInterrupt.

    Raises `SiteError` if the site will not have the host, or has revoked all of its slots.
    """
    with contextlib.closing(site):
        joined = _join(site, list(roles))
    logger.info("joined %s as %s, with the slots %s", site.url, joined.host, ", ".join(roles))
    slots = [_Slot(name, site.url, joined.tokens[name], arguments) for name, arguments in roles.items()]
    try:
        while admitted := [slot for slot in slots if not slot.is_revoked]:
            for slot in admitted:
                slot.keep_running()
            if health_file and all(slot.is_running for slot in admitted):
                with contextlib.suppress(OSError):  # an old file says as much
                    health_file.touch()
            time.sleep(_LOOK_SECONDS)
        raise TokenRefusedError(
            f"The site at {site.url} refuses this host's slots. Its token was revoked or replaced, "
            "or another host has joined with it."
        )
    except Drain:
        _stop(slots, signal.SIGTERM, drain_seconds + _HAND_BACK_SECONDS)
        raise
    finally:
        _stop(slots, signal.SIGINT, _HAND_BACK_SECONDS)


def _join(site: Site, slots: Sequence[str]) -> Joined:
    warned = False
    while True:
        try:
            return site.join(slots)
        except SiteUnavailableError as error:
            if not warned:
                logger.warning("%s. Trying again until it answers.", error)
            warned = True
        time.sleep(_JOIN_AGAIN_SECONDS)


def _stop(slots: Sequence[_Slot], signum: signal.Signals, seconds: float) -> None:
    """Any that outlast this die with us."""
    deadline = time.monotonic() + seconds
    for slot in slots:
        slot.send(signum)
    while any(slot.is_running for slot in slots) and time.monotonic() < deadline:
        time.sleep(_LOOK_SECONDS / 4)
