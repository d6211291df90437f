"""The servers under load, as they ship, and what they use."""

import contextlib
import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import psutil
import psycopg

from benchmarks.load import seed
from benchmarks.load.seed import Size
from hotlap_app import admin
from hotlap_cli.services.data_folder import DataFolder
from hotlap_cli.services.postgres import Postgres
from hotlap_cli.services.service import LOOPBACK, Service, free_port
from hotlap_cli.system.processes import python_module
from hotlap_protocol.replies.quotas import Quota

_QUOTA = "100000000"
"""Every quota is checked, and none is reached."""
_SETTINGS = {
    "HOTLAP_LEASE_SECONDS": "3600",  # the pretended workers stay live without calling
}
_MAIN_BOARD = """
SELECT submission_id, score FROM board_entries JOIN boards ON boards.id = board_id
JOIN problem_versions ON problem_versions.id = problem_version_id JOIN problems ON problems.id = problem_id
WHERE slug = %s AND hardware = %s AND kind = 'live' ORDER BY tier, score, submission_id
"""


class Use(NamedTuple):
    """Processor seconds."""

    site: float
    database: float
    generator: float

    def since(self, before: "Use", count: float) -> "Use":
        return Use(*((now - then) / count for now, then in zip(self, before, strict=True)))


class SiteProcess(Service):
    """Each has a port of its own, so that the load is shared as a proxy would share it."""

    def __init__(self, log: Path, environment: Mapping[str, str]) -> None:
        super().__init__("a site process", log)
        self.port = free_port()
        self.url = f"http://{LOOPBACK}:{self.port}"
        self._environment = environment

    @property
    def process(self) -> psutil.Process:
        return psutil.Process(self._process.pid)

    def launch(self) -> None:
        self._spawn(
            python_module("hotlap_cli", "site", "--no-reference-problems", "--port", str(self.port)),
            env=self._environment,
        )

    def is_ready(self) -> bool:
        try:
            return httpx.get(f"{self.url}/healthz", timeout=10, trust_env=False).is_success
        except httpx.TransportError:
            return False

    def megabytes(self, field: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{field}:\s*(\d+) kB", status)[1]) * 1024 / 1e6


class Stack(NamedTuple):
    folder: DataFolder
    size: Size
    database_url: str
    broker_url: str
    sites: Sequence[SiteProcess]

    @property
    def database_address(self) -> str:
        return self.database_url.replace("+psycopg", "")

    def port(self, client: int) -> int:
        return self.sites[client % len(self.sites)].port

    def sql(self, statement: str, *values: object) -> list[tuple[Any, ...]]:
        with psycopg.connect(self.database_address) as connection:
            return connection.execute(statement, values).fetchall()

    def main_board(self) -> list[tuple[int, float]]:
        """As the database holds it: each entry's submission and score."""
        return self.sql(_MAIN_BOARD, seed.PROBLEM, seed.HARDWARE)

    def use(self) -> Use:
        servers = [one for one in psutil.Process().children(recursive=True) if _is_postgres(one)]
        return Use(sum(_seconds(site.process) for site in self.sites), _total(servers), time.process_time())


def environment(**settings: str) -> dict[str, str]:
    """None of the caller's settings for a real site may reach this one."""
    kept = ("HOTLAP_PROGRAMS_DIR", "HOTLAP_BWRAP")
    return {
        name: value
        for name, value in os.environ.items()
        if name in kept or not name.upper().startswith(("HOTLAP_", "CELERY_"))
    } | settings


@contextlib.contextmanager
def copy_of_seeded(postgres: Postgres, size: Size) -> Iterator[str]:
    """The URL of a copy, so that the seeded database stays as it is for the next run."""
    seeded = "seeded_" + "_".join(map(str, size))
    with postgres.connect() as server:
        server.execute("DROP DATABASE IF EXISTS load WITH (FORCE)")
        if not server.execute("SELECT FROM pg_database WHERE datname = %s", [seeded]).rowcount:
            server.execute("CREATE DATABASE load")
            seed.fill(postgres.url("load"), size)
            server.execute(f"ALTER DATABASE load RENAME TO {seeded}")
        admin.migrate(postgres.url(seeded))
        server.execute(f"CREATE DATABASE load TEMPLATE {seeded} STRATEGY file_copy")
        try:
            yield postgres.url("load")
        finally:
            server.execute("DROP DATABASE load WITH (FORCE)")


@contextlib.contextmanager
def serving(
    folder: DataFolder, size: Size, database_url: str, broker_url: str, processes: int, **variables: str
) -> Iterator[Stack]:
    admin.set_quotas(database_url, dict.fromkeys(Quota, _QUOTA))
    settings = environment(
        HOTLAP_DATABASE_URL=database_url, HOTLAP_BROKER_URL=broker_url, **_SETTINGS | variables
    )
    with contextlib.ExitStack() as stack:
        sites = []
        for number in range(processes):
            sites.append(site := SiteProcess(folder.logs / f"site{number}.log", settings))
            stack.callback(site.stop)
            site.launch()
        for site in sites:
            site.wait_until_ready()
        yield Stack(folder, size, database_url, broker_url, sites)


def _is_postgres(process: psutil.Process) -> bool:
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.name() == "postgres"
    return False


def _total(processes: Sequence[psutil.Process]) -> float:
    return sum(map(_seconds, processes))


def _seconds(process: psutil.Process) -> float:
    """With that of its children that have ended."""
    with contextlib.suppress(psutil.NoSuchProcess):
        return sum(process.cpu_times()[:4])
    return 0
