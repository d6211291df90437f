"""Starts services, restarts those that die, and stops them all in reverse order."""

import math
import time
from collections.abc import Callable
from typing import NoReturn, Self

from hotlap_cli.services.service import Service

POLL_SECONDS = 0.2


class Supervisor:
    def __init__(self) -> None:
        self._stages: list[tuple[Service, ...]] = []
        self._restart_at: dict[Service, float] = {}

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
            self._restart_at[service] = math.inf
            service.launch()

    def start(self, *services: Service) -> None:
        self.launch(*services)
        for service in services:
            service.wait_until_ready()

    def watch(self, after_each_round: Callable[[], None] = lambda: None) -> NoReturn:
        """Raises `ServiceError` when a service keeps dying."""
        while True:
            time.sleep(POLL_SECONDS)
            for service in self._restart_at:
                if exit_reason := service.exit_reason():
                    service.stop()
                    self._restart_at[service] = service.restart_delay(exit_reason) + time.monotonic()
                if time.monotonic() >= self._restart_at[service]:
                    self._restart_at[service] = math.inf
                    service.launch()
                service.trim_log()
            after_each_round()
