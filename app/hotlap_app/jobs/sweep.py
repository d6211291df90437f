"""The periodic repair of what crashes leave behind. Any number of site processes may run it at once."""

import logging
import threading
import time

from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session, sessionmaker

from hotlap_app.accounts.sessions import delete_expired
from hotlap_app.competitions import closing
from hotlap_app.jobs import checks, leases, queue, series
from hotlap_app.jobs.wakeups import Waker
from hotlap_app.limits.service import forget_full
from hotlap_app.retention.tidying import Tidier
from hotlap_app.settings import Settings

log = logging.getLogger(__name__)

_STOP_SECONDS = 5


class Sweeper:
    def __init__(self, sessions: sessionmaker[Session], waker: Waker, settings: Settings) -> None:
        self._sessions = sessions
        self._waker = waker
        self._settings = settings
        self._tidier = Tidier(settings)
        self._started = time.monotonic()
        self.succeeded_at: float | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="hotlap-sweep", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(_STOP_SECONDS)

    def _run(self) -> None:
        # Waiting first lets workers renew the leases that ran out while the site was down.
        while not self._stopping.wait(self._settings.sweep_seconds):
            try:
                self._sweep()
                self.succeeded_at = time.monotonic()
            except OperationalError as error:
                log.warning("The sweep cannot reach the database: %s", error.orig)
            except Exception:  # the next sweep must still happen
                log.exception("The sweep failed")

    def _sweep(self) -> None:
        with self._sessions.begin() as db:
            leases.recover_expired(db, self._settings.max_attempts)
        with self._sessions.begin() as db:
            series.move_stranded(db)
        with self._sessions.begin() as db:
            for name, jobs in queue.lengths(db).items():
                self._waker.top_up(name, jobs)
            delete_expired(db)
            forget_full(db)
        with self._sessions.begin() as db:
            checks.catch_up(db)
            if time.monotonic() > self._started + self._settings.rest_seconds:
                checks.measure(db, self._settings.rest_seconds)
            closes = closing.due(db)
        for slug in closes:
            with self._sessions.begin() as db:
                closing.advance(db, slug)
        with self._sessions.begin() as db:
            self._tidier.step(db)
