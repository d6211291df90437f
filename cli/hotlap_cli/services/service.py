"""What all services share: a child process that is started, awaited and stopped."""

import contextlib
import logging
import os
import signal
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

import click

from hotlap_cli.system.processes import describe_exit, die_with_parent

LOOPBACK = "127.0.0.1"
_START_SECONDS = 300
_MOST_DEATHS, _DEATH_WINDOW_SECONDS = 5, 120
_LOG_LINES_SHOWN = 12
MAX_LOG_BYTES = 10 << 20

logger = logging.getLogger(__name__)


class ServiceError(click.ClickException):
    """A service cannot run."""


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        port: int = probe.getsockname()[1]
        return port


class Service(ABC):
    """Start it from the main thread: the child dies with the thread that started it."""

    stop_seconds = 20

    def __init__(self, name: str, log: Path | None = None) -> None:
        """Without a `log`, the child writes to our stderr."""
        self.name = name
        self._log = log
        self._log_start = 0
        self._asked_to_stop = False
        self._deaths: list[float] = []
        self._process: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def launch(self) -> None:
        """Start the process without waiting for it. May be called again after `stop`."""

    def is_ready(self) -> bool:
        return True

    def is_running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not self.is_ready():
            if exit_reason := self.exit_reason():
                raise ServiceError(f"Could not start {self.name}: it {exit_reason}")
            if time.monotonic() > deadline:
                raise ServiceError(f"Could not start {self.name} in {_START_SECONDS} s.{self._log_tail()}")
            time.sleep(0.05)

    def exit_reason(self) -> str | None:
        """How the process ended, with its last words, or None if it has not."""
        if self._process is None or self._process.poll() is None:
            return None
        return f"{describe_exit(self._process.returncode)}.{self._log_tail()}"

    def restart_delay(self, exit_reason: str) -> float:
        """The seconds until it is launched again, now that it has died. Infinite if it stays down."""
        now = time.monotonic()
        self._deaths = [when for when in self._deaths if now - when < _DEATH_WINDOW_SECONDS] + [now]
        if len(self._deaths) >= _MOST_DEATHS:
            raise ServiceError(
                f"Giving up: {self.name} died {_MOST_DEATHS} times in {_DEATH_WINDOW_SECONDS} s. "
                f"It last {exit_reason}"
            )
        logger.warning("restarting %s, which %s", self.name, exit_reason)
        return 0

    def trim_log(self) -> None:
        """Move the end of a full log to NAME.1. The child appends, so it goes on at the start of the file."""
        with contextlib.suppress(OSError):
            if self._log is None or self._log.stat().st_size <= MAX_LOG_BYTES:
                return
            with self._log.open("r+b") as log:
                log.seek(-MAX_LOG_BYTES, os.SEEK_END)
                end = log.read()
                log.truncate(0)  # first, since the disk may be full
            self._log_start = 0
            older = os.open(f"{self._log}.1", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
            with os.fdopen(older, "wb") as file:
                file.write(end)

    def ask_to_stop(self) -> None:
        """Asks once: some programs take a second request as an order to skip their clean-up."""
        if self._process is not None and self._process.poll() is None and not self._asked_to_stop:
            self._asked_to_stop = True
            self._signal_stop(self._process)

    def stop(self) -> None:
        if self._process is None:
            return
        self.ask_to_stop()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(self.stop_seconds)
        self._process.kill()
        self._process.wait()
        self._process = None
        self._asked_to_stop = False

    def __enter__(self) -> Self:
        try:
            self.launch()
            self.wait_until_ready()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _signal_stop(self, process: subprocess.Popen[bytes]) -> None:
        process.terminate()

    def _spawn(
        self,
        command: Sequence[str | Path],
        *,
        env: Mapping[str, str],
        pass_fds: Sequence[int] = (),
        death_signal: signal.Signals = signal.SIGKILL,
    ) -> None:
        self.trim_log()
        with contextlib.ExitStack() as stack:
            output = 2
            if self._log is not None:
                output = os.open(self._log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
                stack.callback(os.close, output)
                self._log_start = os.fstat(output).st_size
            try:
                self._process = subprocess.Popen(
                    command,
                    env=env,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=pass_fds,
                    start_new_session=True,  # Ctrl-C reaches only us, and we stop the children in order
                    preexec_fn=die_with_parent(death_signal),
                )
            except OSError as error:
                raise ServiceError(f"Could not start {self.name}: {error}") from error

    def _log_tail(self) -> str:
        if self._log is None or not self._log.exists():
            return ""
        with self._log.open("rb") as log:
            log.seek(max(self._log_start, self._log.stat().st_size - 8192))
            lines = log.read().decode(errors="replace").splitlines()[-_LOG_LINES_SHOWN:]
        return f" The end of {self._log}:\n" + "\n".join(f"  {line}" for line in lines)
