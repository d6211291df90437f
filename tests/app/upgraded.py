"""A site that was written under the timing methods `monotonic-1` and `gated-events-1`, and then upgraded.

Its ranked submissions, on `cpu` unless noted, with their times in seconds:

    add       1 ada 1, 2 ada 4, 3 bob 3, 4 cyd 2, 5 eve (disqualified), 6 mal (banned), 7 bob (failed),
              9 ada 1 on H100, 24 bob (running on old-cpu), 26 eve (queued). Its reference is measured.
    past      A final competition: 10 ada 1, 11 bob 2, 12 cyd 4. For practice, 13 cyd 0.5.
    cup       A frozen competition: 14 ada 1 and 15 cyd 3, one code of the team Fast, and 16 bob 4.
              After the freeze, 17 bob 0.5. For practice, 18 by the organizer olga.
    edited    19 ada 1 and 25 bob (queued), both on a version that has been replaced.
    fixed     20 ada 1, 21 bob 2. Rejudge 1 is open, and has judged 20.
    closing   A competition whose leaders are being measured: 22 ada 1, 23 bob 2.
"""

import re
from datetime import UTC, datetime
from pathlib import Path

from alembic import command
from sqlalchemy.orm import sessionmaker

from hotlap_app.core.database import connect
from hotlap_app.jobs.wakeups import WakeupSender
from hotlap_app.ops import schema
from hotlap_app.ops.sweep import Sweeper
from hotlap_protocol.hardware import device_kind
from hotlap_protocol.job import PROTOCOL
from hotlap_protocol.report import TIMING_METHODS
from tests.app.support import timed

OLD, NEW = "monotonic-1", TIMING_METHODS["cpu"]
_ROWS = Path(__file__).with_name("site_of_ba1ad53.sql")
_MOMENT = re.compile(r"(?<=')\d{4}-\d\d-\d\d \d\d:[\d:.]+\+00(?=')")


def write_rows(database_url):
    """With every time moved on, as if the site had just stopped."""
    rows = _ROWS.read_text()
    since = datetime.now(UTC) - datetime.fromisoformat("2026-12-30 06:53+00")
    engine = connect(database_url)
    with engine.begin() as connection:
        command.upgrade(schema.alembic_config(connection), "0017")
        connection.exec_driver_sql("DELETE FROM hardware_types")  # the migrations add cpu
        connection.connection.execute(
            _MOMENT.sub(lambda found: str(datetime.fromisoformat(found[0]) + since), rows)
        )
    engine.dispose()


def result(score, hardware="cpu", method=None):
    return timed(score, names=["n=4096"], method=method or TIMING_METHODS[device_kind(hardware)])


class Upgraded:
    """The site sweeps only when it is told to."""

    def __init__(self, site, settings):
        self.site, self.settings = site, settings
        self.ada, self.bob, self.cyd, self.eve, self.olga = map(
            site.competitor, ("ada", "bob", "cyd", "eve", "olga")
        )
        self.stranger = site.api()

    def worker(self, hardware="cpu"):
        """One of this release. Those of the earlier one have stopped by then."""
        self.site.sql("UPDATE workers SET live_until = NULL WHERE name LIKE 'old-%'")
        return self.site.worker(f"new-{hardware}", hardware)

    def old_worker(self, name="old-cpu"):
        """It has run on through the upgrade, and so says no hello. It names no protocol version."""
        worker = self.site.worker(name, hardware=None)
        del worker.headers[PROTOCOL]
        return worker

    def sweep(self):
        """As a site process that has just started does, so nothing is carried over in memory."""
        engine = connect(self.site.database_url)
        sweeper = Sweeper(sessionmaker(engine), WakeupSender(self.settings.broker_url), self.settings)
        sweeper._sweep()
        engine.dispose()
        assert sweeper.succeeded_at

    def judge(self, worker, results=None, hold=()):
        """All that the worker is given, by default at 9 s. Returns the submissions, and the held jobs."""
        judged, held = [], []
        while job := worker.claim():
            if job.submission_id in hold:
                held.append(job)
                continue
            report = (results or {}).get(job.submission_id, 9)
            report = result(report, job.hardware) if isinstance(report, int | float) else report
            status = worker.tell("report", job, report=report)
            assert status == 204, f"{status} for {job.name}"
            judged.append(job.submission_id)
        return judged, held

    def finish(self, worker, results=None):
        """Sweep and judge until nothing more happens. Returns the submissions that were judged."""
        judged = []
        while True:
            self.sweep()
            if not (more := self.judge(worker, results)[0]):
                return judged
            judged += more

    def board(self, slug="add", viewer=None, **query):
        reply = (viewer or self.stranger).get(
            f"/api/v1/problems/{slug}/leaderboard", params={"hardware": "cpu"} | query
        )
        return reply.raise_for_status().json()

    def rows(self, slug="add", viewer=None, **query):
        """The timing method, and the entries."""
        board = self.board(slug, viewer, **query)
        return board["method"], [(entry["name"], round(entry["score"], 9)) for entry in board["entries"]]

    def competition(self, slug):
        return self.olga.get(f"/api/v1/competitions/{slug}").raise_for_status().json()

    def decide(self, path, **more):
        reply = self.olga.post(f"/api/v1/{path}", json={"reason": "As the rules say."} | more)
        return reply.raise_for_status()
