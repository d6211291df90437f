"""Starts services, restarts those that die, and stops them all in reverse order."""

import logging
import time
from typing import NoReturn, Self

from hotlap_cli.services.service import Service, ServiceError

_MOST_DEATHS = 5
_WINDOW_SECONDS = 120
_POLL_SECONDS = 0.2

logger = logging.getLogger(__name__)


class Supervisor:
    def __init__(self) -> None:
        self._stages: list[tuple[Service, ...]] = []
        self._deaths: dict[Service, list[float]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for stage in reversed(self._stages):
            for service in stage:
                service.ask_to_stop()
            for service in stage:
                service.stop()

    def launch(self, *services: Service) -> None:
        """These start together, and will stop together."""
        self._stages.append(services)
        for service in services:
            self._deaths[service] = []
            service.launch()

    def start(self, *services: Service) -> None:
        self.launch(*services)
        for service in services:
            service.wait_until_ready()

    def watch(self) -> NoReturn:
        """Raises `ServiceError` when a service keeps dying."""
        while True:
            time.sleep(_POLL_SECONDS)
            for service in self._deaths:
                if ending := service.ending():
                    self._restart(service, ending)
                service.trim_log()

    def _restart(self, service: Service, ending: str) -> None:
        now = time.monotonic()
        deaths = [when for when in self._deaths[service] if now - when < _WINDOW_SECONDS] + [now]
        self._deaths[service] = deaths
        if len(deaths) >= _MOST_DEATHS:
            raise ServiceError(
                f"Giving up: {service.name} died {len(deaths)} times in {_WINDOW_SECONDS} s. It last {ending}"
            )
        logger.warning("restarting %s, which %s", service.name, ending)
        service.stop()
        service.launch()
