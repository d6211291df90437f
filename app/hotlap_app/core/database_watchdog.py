"""Ending the wait for a Postgres that is paused.

Its host still acknowledges every packet, so no timeout of TCP's runs out, and it enforces none of its own. A
deadline for each statement would also end those that are only slow. So this asks whether a new
connection is answered.
"""

import contextlib
import logging
import os
import socket
import threading
from typing import Any

import psycopg
from sqlalchemy import Engine, QueuePool, event

log = logging.getLogger(__name__)

_CHECK_SECONDS = 1


class DatabaseWatchdog:
    """While the server is silent, every use of the engine raises `OperationalError` at once."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._arguments = engine.dialect.create_connect_args(engine.url)[1]
        self._sockets: dict[object, socket.socket] = {}
        """Copies, since libpq may close its own at any moment and the number would go to another file."""
        self._lock = threading.Lock()
        self._is_silent = self._has_answered = False
        self._stopping = threading.Event()
        event.listen(engine, "do_connect", self._refuse_while_silent)
        event.listen(engine, "connect", self._opened, insert=True)
        event.listen(engine, "close", self._closed)
        event.listen(engine, "checkin", self._returned)

    def start(self) -> None:
        threading.Thread(target=self._run, name="hotlap-database-watchdog", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _run(self) -> None:
        was_in_use = False
        while not self._stopping.wait(_CHECK_SECONDS):
            assert isinstance(self._engine.pool, QueuePool)
            is_in_use = self._engine.pool.checkedout() > 0
            is_stuck = was_in_use and is_in_use and not self._has_answered
            was_in_use, self._has_answered = is_in_use, False
            if self._is_silent:
                self._is_silent = self._times_out()
            elif is_stuck and self._times_out() and not self._has_answered:
                log.warning("The database does not answer, so requests are refused until it does")
                self._is_silent = True
                self._cut_all()

    def _times_out(self) -> bool:
        try:
            psycopg.connect(**self._arguments).close()
        except psycopg.Error as error:  # a refusal is an answer
            return isinstance(error, psycopg.errors.ConnectionTimeout)
        return False

    def _cut_all(self) -> None:
        with self._lock:
            for copy in self._sockets.values():
                with contextlib.suppress(OSError):
                    copy.shutdown(socket.SHUT_RDWR)

    def _refuse_while_silent(self, *_: object) -> None:
        if self._is_silent:
            raise psycopg.OperationalError("the server does not answer")

    def _opened(self, connection: Any, _record: object) -> None:
        with self._lock:
            self._sockets[connection] = socket.socket(fileno=os.dup(connection.fileno()))

    def _closed(self, connection: object, _record: object) -> None:
        with self._lock:
            if copy := self._sockets.pop(connection, None):
                copy.close()

    def _returned(self, connection: object, _record: object) -> None:
        if connection is not None:
            self._has_answered = True
