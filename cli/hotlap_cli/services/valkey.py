"""The embedded broker: on loopback, behind a password. It stores nothing, since Postgres owns the jobs."""

import secrets

import redis

from hotlap_cli.services.data_folder import DataFolder, write_private
from hotlap_cli.services.service import LOOPBACK, Service, free_port
from hotlap_cli.system import programs


class Valkey(Service):
    def __init__(self, folder: DataFolder) -> None:
        super().__init__("Valkey", folder.logs / "valkey.log")
        self._run_folder = folder.run
        self._program = programs.valkey_server()
        self._password = secrets.token_hex(24)
        self._port = 0

    @property
    def url(self) -> str:
        return f"redis://:{self._password}@{LOOPBACK}:{self._port}/0"

    def launch(self) -> None:
        self._port = self._port or free_port()
        configuration = self._run_folder / "valkey.conf"
        lines = [f"bind {LOOPBACK}", f"port {self._port}", f"requirepass {self._password}", 'save ""']
        lines += ["maxmemory 64mb", "maxmemory-policy allkeys-lru"]  # the site replaces what is dropped
        write_private(configuration, "\n".join(lines) + "\n")
        self._spawn([self._program, configuration, "--dir", self._run_folder], env={"LC_ALL": "C"})

    def is_ready(self) -> bool:
        try:
            with redis.Redis.from_url(self.url, socket_timeout=2) as client:
                return bool(client.ping())
        except redis.RedisError:
            return False
