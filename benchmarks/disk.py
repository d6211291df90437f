"""Prints what follows when a disk is full. Each disk is a small tmpfs, which is filled to its last byte."""

import contextlib
import itertools
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import click
import httpx
from sqlalchemy.exc import OperationalError

from benchmarks import namespaces
from benchmarks.drill.stack import SLUG, Site, Stack, wait_for
from benchmarks.drill.steps import Steps
from hotlap_app import admin
from hotlap_protocol.intake.limits import MIB

_LEASE_SECONDS = 4
_RESERVE_MB = 40
_FULL = (507, "disk_full")
_AWAY = (503, "unavailable")

Reply = tuple[int, int | str]
"""The status, and the id or the error's code."""


@contextlib.contextmanager
def small_disk(folder: Path, megabytes: int) -> Iterator[Path]:
    folder.mkdir(parents=True)
    options = f"size={megabytes}m,nr_inodes=4096"
    subprocess.run(["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextlib.contextmanager
def filled(disk: Path, leaving: int = 0) -> Iterator[None]:
    """With nothing left, no file can be made either."""
    (ballast := disk / "ballast").mkdir()
    with (ballast / "bytes").open("wb", buffering=0) as file, contextlib.suppress(OSError):
        while shutil.disk_usage(disk).free > leaving:
            file.write(bytes(MIB))
    with contextlib.suppress(OSError):
        for number in itertools.count() if not leaving else ():
            (ballast / str(number)).write_bytes(b"")
    assert shutil.disk_usage(disk).free <= leaving
    try:
        yield
    finally:
        shutil.rmtree(ballast)


class Uploader:
    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self._token = admin.create_api_token(stack.url, "ada")
        self._keys = itertools.count(1)
        self.accepted: set[int] = set()

    def send(self, site: Site, padding: int = 0, seconds: float = 0, key: int | None = None) -> Reply:
        source = f"import time\ntime.sleep({seconds})\n\ndef custom_kernel(data):\n    return data + data\n"
        reply = httpx.post(
            f"{site.url}/api/v1/problems/{SLUG}/submissions",
            headers={
                "Authorization": f"Bearer {self._token}",
                "Idempotency-Key": str(key or next(self._keys)),
            },
            data={"hardware": "cpu", "mode": "ranked"},
            files={"files": ("submission.py", f"{source}# {os.urandom(padding // 2).hex()}\n")},
            timeout=60,
            trust_env=False,
        )
        if reply.is_success:
            self.accepted.add(reply.json()["id"])
        return reply.status_code, reply.json()["id"] if reply.is_success else reply.json()["error"]["code"]

    def all_pass(self) -> bool:
        """Whether what was accepted, and nothing else, ends with one pass and no try lost."""
        wait_for("the jobs to end", lambda: not self._stack.unfinished())
        rows = self._stack.sql(
            "SELECT submissions.id, verdict, failures FROM submissions "
            "LEFT JOIN jobs ON submission_id = submissions.id LEFT JOIN evaluations ON job_id = jobs.id"
        )
        return sorted(rows) == [(one, "passed", 0) for one in sorted(self.accepted)]


@dataclass
class Scene:
    """`site` keeps a reserve, and `unguarded` does not. Each method fills a disk, and then frees it."""

    stack: Stack
    site: Site
    unguarded: Site
    ada: Uploader
    steps: Steps

    def temporary_files(self, disk: Path) -> None:
        site, ada = self.site, self.ada
        ada.send(site, 2 * MIB)  # or else Python would choose another folder
        wait_for("its file to go", lambda: not shutil.disk_usage(disk).used)
        with filled(disk):
            large, small = ada.send(site, 2 * MIB), ada.send(site)
        self.steps.check(
            "The site's temporary files",
            f"An upload of 2 MiB gets {_shown([large])}, and a small one {_shown([small])}",
            (large, small[0], ada.send(site, 2 * MIB)[0]) == (_FULL, 202, 202),
        )

    def reserve(self, disk: Path, start_worker: Callable[[], object]) -> None:
        site, ada = self.site, self.ada
        first = ada.send(site, key=-1)
        with filled(disk, leaving=(_RESERVE_MB - 1) * MIB):
            new, repeated = ada.send(site), ada.send(site, key=-1)
            start_worker()
            is_judged = ada.all_pass()
        self.steps.check(
            "The database's, down to the reserve",
            f"A new upload gets {_shown([new])}, a repeat gets its id, and the queued jobs are judged",
            (new, repeated, is_judged, ada.send(site)[0]) == (_FULL, first, True, 202),
        )

    def database(self, disk: Path) -> None:
        stack, ada = self.stack, self.ada
        _, running = ada.send(self.site, seconds=2)
        wait_for("a job to run", lambda: stack.running(int(running)))
        with filled(disk):
            replies = [ada.send(self.unguarded, 100_000) for _ in range(5)]
            with contextlib.suppress(OperationalError):
                for _ in range(100):
                    stack.sql("SELECT pg_logical_emit_message(true, '', ''), pg_switch_wal()")
            later = [ada.send(self.unguarded, 100_000) for _ in range(5)]
            time.sleep(2 * _LEASE_SECONDS)
            has_panicked = "PANIC" in (stack.folder.logs / "postgres.log").read_text()
        if stack.database.exit_reason():
            stack.database.stop()
            stack.database.launch()
        stack.database.wait_until_ready()
        self.steps.check(
            "The database's, with no reserve, in mid-job",
            f"Uploads get {_shown(replies)}",
            set(replies) == {_FULL},
        )
        self.steps.check(
            "The same for two leases, until Postgres panics for lack of room for its log",
            f"Uploads get {_shown(later)}",
            has_panicked
            and set(later) <= {_FULL, _AWAY}
            and ada.send(self.site)[0] == 202
            and ada.all_pass(),
        )

    def worker(self, disk: Path) -> None:
        (worker,), ada = self.stack.workers.values(), self.ada
        with filled(disk):
            ada.send(self.site)
            self.steps.check("A worker's", "It goes on judging", ada.all_pass())

        worker.process.suspend()
        shutil.rmtree(disk / "cache")
        with filled(disk):
            worker.process.resume()
            ada.send(self.site)
            reasons = "SELECT set_aside FROM workers WHERE set_aside LIKE '%No space left%'"
            wait_for("the worker to be set aside", lambda: self.stack.sql(reasons))
            waiting = self.stack.unfinished()
        outcome = "It is set aside with the reason, and the job waits"
        self.steps.check("A worker's, with its cache deleted", outcome, waiting == 1 and ada.all_pass())


def _shown(replies: Sequence[Reply]) -> str:
    kinds = {"202" if status == 202 else f"{status} `{code}`" for status, code in replies}
    return " or ".join(sorted(kinds))


def show(stack: Stack, data: Path, spool: Path, cache: Path, steps: Steps) -> None:
    site = stack.add_site(TMPDIR=spool, HOTLAP_DATABASE_FOLDER=data, HOTLAP_RESERVE_MB=_RESERVE_MB)
    scene = Scene(stack, site, stack.add_site(), ada := Uploader(stack), steps)
    stack.wait_until_ready()
    scene.temporary_files(spool)
    on_cache = {"HOTLAP_CACHE_DIR": cache / "cache", "TMPDIR": cache}
    scene.reserve(data, lambda: stack.add_worker(site.url, namespaces.AS_ORDINARY_USER, **on_cache))
    scene.database(data)
    scene.worker(cache)
    outcome = f"All {len(ada.accepted)} accepted uploads have one result, and none has lost a try"
    steps.check("None, once there is room", outcome, ada.all_pass())


@click.command(help=__doc__)
def main() -> None:
    namespaces.enter("mount")
    timing = {"lease_seconds": _LEASE_SECONDS, "sweep_seconds": _LEASE_SECONDS / 6}
    with (
        tempfile.TemporaryDirectory() as scratch,
        small_disk(Path(scratch, "data"), 200) as data,
        small_disk(Path(scratch, "spool"), 8) as spool,
        small_disk(Path(scratch, "cache"), 8) as cache,
        Stack(Path(scratch, "rest"), data, **timing) as stack,
        Steps("Full disk") as steps,
    ):
        show(stack, data, spool, cache, steps)


if __name__ == "__main__":
    main()
