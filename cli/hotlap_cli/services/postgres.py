"""The embedded PostgreSQL server: on loopback, behind a password, with its data in the data folder."""

import contextlib
import os
import re
import secrets
import shutil
import signal
import subprocess
from pathlib import Path
from typing import BinaryIO

import psutil
import psycopg

from hotlap_cli.services.data_folder import DataFolder, write_private
from hotlap_cli.services.service import LOOPBACK, Service, ServiceError, free_port
from hotlap_cli.services.unprivileged import as_ordinary_user
from hotlap_cli.system import locks, programs
from hotlap_cli.system.processes import die_with_parent

DATABASE = "hotlap"
_ROLE = "hotlap"
_ENVIRONMENT = {"PATH": "/usr/bin:/bin", "LC_ALL": "C", "TZ": "UTC"}
_LOCK_WAIT_SECONDS = 60


class PostgresBusyError(ServiceError):
    """Another server is running on this data folder."""


class Postgres(Service):
    """With `shared`, other commands may find this server through `running_url` and use it."""

    def __init__(
        self, folder: DataFolder, *, shared: bool = False, lock_wait: float = _LOCK_WAIT_SECONDS
    ) -> None:
        super().__init__("PostgreSQL", folder.logs / "postgres.log")
        self._folder = folder
        self._shared = shared
        self._lock_wait = lock_wait
        self._lock: BinaryIO | None = None
        self._program = programs.postgres()
        self._as_root = os.geteuid() == 0
        self._port = 0

    def url(self, database: str = DATABASE) -> str:
        return _sqlalchemy_url(self._folder, self._port, database)

    def connect(self) -> psycopg.Connection:
        """A connection for making and dropping databases."""
        return _connect(self._folder, self._port, "postgres")

    def launch(self) -> None:
        # Every server process inherits the lock. Whoever gets it knows that none is left.
        self._lock = locks.acquire(self._folder.run / "postgres.lock", wait=self._lock_wait)
        if self._lock is None:
            raise PostgresBusyError(f"Another PostgreSQL server is running on {self._folder.cluster}.")
        cluster = self._folder.cluster
        _port_file(self._folder).unlink(missing_ok=True)
        if not cluster.exists():
            self._create_cluster(self._lock)
        self._check_cluster()
        (cluster / "postmaster.pid").unlink(missing_ok=True)  # its process id may be in use again

        self._port = self._port or free_port()
        command = [*self._launcher(cluster), self._program, "-D", cluster, "-p", str(self._port)]
        command += ["-c", f"listen_addresses={LOOPBACK}", "-c", "unix_socket_directories="]
        self._spawn(command, env=_ENVIRONMENT, pass_fds=[self._lock.fileno()], death_signal=signal.SIGQUIT)
        if self._shared:
            write_private(_port_file(self._folder), str(self._port))

    def is_ready(self) -> bool:
        try:
            with self.connect() as connection:
                if not connection.execute(
                    "SELECT 1 FROM pg_database WHERE datname = %s", [DATABASE]
                ).rowcount:
                    connection.execute(f"CREATE DATABASE {DATABASE}")
        except psycopg.OperationalError as error:
            if "password authentication failed" in str(error):
                raise ServiceError(
                    f"PostgreSQL refuses the password in {self._folder.postgres_password}. "
                    "Restore the file that belongs to this database."
                ) from error
            return False
        return True

    def _signal_stop(self, process: subprocess.Popen[bytes]) -> None:
        """SIGINT is the fast shutdown, which does not wait for clients. bubblewrap passes no signal on."""
        with contextlib.suppress(psutil.NoSuchProcess):
            started = psutil.Process(process.pid)
            for server in (started.children() if self._as_root else []) or [started]:
                server.send_signal(signal.SIGINT)

    def stop(self) -> None:
        super().stop()
        if self._lock is not None:
            _port_file(self._folder).unlink(missing_ok=True)
            self._lock.close()
            self._lock = None

    def _launcher(self, cluster: Path) -> list[str | Path]:
        if not self._as_root:
            return []
        folder = self._folder
        return as_ordinary_user(
            self._program.parent, readable=folder.postgres_password, writable=cluster, scratch=folder.run
        )

    def _major_version(self) -> int:
        try:
            result = subprocess.run([self._program, "--version"], capture_output=True, text=True)
        except OSError as error:
            raise ServiceError(f"Cannot run {self._program}: {error.strerror}.") from error
        version = re.search(r"\(PostgreSQL\) (\d+)", result.stdout)
        if version is None:
            raise ServiceError(f"{self._program} is not a working PostgreSQL server. {result.stderr}".strip())
        return int(version[1])

    def _check_cluster(self) -> None:
        cluster = self._folder.cluster
        for needed in (cluster / "PG_VERSION", self._folder.postgres_password):
            if not needed.exists():
                raise ServiceError(f"Cannot open the database in {cluster}: {needed} is missing.")
        stored, running = (cluster / "PG_VERSION").read_text().strip(), self._major_version()
        if stored != str(running):
            raise ServiceError(
                f"The database in {cluster} was made by PostgreSQL {stored}, but {self._program} is "
                f"version {running}. Set HOTLAP_POSTGRES to the `postgres` program of version {stored}."
            )

    def _create_cluster(self, lock: BinaryIO) -> None:
        """The cluster gets its name only once it is whole, so an interrupted run starts over."""
        staged = self._folder.path / ".postgres.partial"
        shutil.rmtree(staged, ignore_errors=True)
        staged.mkdir(mode=0o700)
        write_private(self._folder.postgres_password, secrets.token_hex(24))
        command = [*self._launcher(staged), self._program.with_name("initdb"), "--pgdata", staged]
        command += ["--username", _ROLE, "--pwfile", self._folder.postgres_password]
        command += ["--auth=scram-sha-256", "--encoding=UTF8", "--locale=C"]
        if self._major_version() >= 17:  # Unicode case rules that no system upgrade can change
            command += ["--locale-provider=builtin", "--builtin-locale=C.UTF-8"]
        try:
            result = subprocess.run(
                command,
                env=_ENVIRONMENT,
                capture_output=True,
                text=True,
                pass_fds=[lock.fileno()],
                preexec_fn=die_with_parent(),
            )
        except OSError as error:
            raise ServiceError(f"Could not create the database: {error}") from error
        if result.returncode != 0:
            raise ServiceError(
                f"Could not create the database in {self._folder.path}:\n{result.stderr.strip()}"
            )
        staged.rename(self._folder.cluster)


def running_url(folder: DataFolder) -> str | None:
    """The URL of the shared server on this folder, if one answers."""
    try:
        port = int(_port_file(folder).read_text())
        _connect(folder, port, DATABASE).close()
    except (FileNotFoundError, psycopg.OperationalError):
        return None
    return _sqlalchemy_url(folder, port, DATABASE)


def _port_file(folder: DataFolder) -> Path:
    return folder.run / "postgres.port"


def _address(folder: DataFolder, port: int, database: str) -> str:
    password = folder.postgres_password.read_text().strip()
    # The options overrule PG* variables that are meant for some other server.
    return f"{_ROLE}:{password}@{LOOPBACK}:{port}/{database}?sslmode=disable&gssencmode=disable"


def _sqlalchemy_url(folder: DataFolder, port: int, database: str) -> str:
    return f"postgresql+psycopg://{_address(folder, port, database)}"


def _connect(folder: DataFolder, port: int, database: str) -> psycopg.Connection:
    url = f"postgresql://{_address(folder, port, database)}"
    return psycopg.connect(url, autocommit=True, connect_timeout=5)
