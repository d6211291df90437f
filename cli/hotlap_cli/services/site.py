"""The web site, as a child process."""

import errno
import socket
from collections.abc import Mapping

import httpx

from hotlap_cli.services.service import LOOPBACK, Service, ServiceError
from hotlap_cli.system.processes import python_module


def reserve_port(port: int) -> socket.socket:
    """Bind the site's port. We keep the socket, so requests wait while a dead site is restarted."""
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((LOOPBACK, port))
    except OSError as error:
        listener.close()
        reason = "another program is using it" if error.errno == errno.EADDRINUSE else error.strerror
        raise ServiceError(f"Cannot serve on port {port}: {reason}. Choose another with --port.") from error
    return listener


class SiteService(Service):
    def __init__(self, listener: socket.socket, environment: Mapping[str, str]) -> None:
        super().__init__("the site")
        self.url = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
        self._listener = listener
        self._environment = environment

    def launch(self) -> None:
        try:
            self._listener.listen()
        except OSError as error:
            raise ServiceError(f"Cannot serve on {self.url}: {error.strerror}.") from error
        descriptor = self._listener.fileno()
        command = python_module("hotlap_cli.operate.serve", str(descriptor))
        self._spawn(command, env=self._environment, pass_fds=[descriptor])

    def is_ready(self) -> bool:
        try:
            return httpx.get(f"{self.url}/healthz", timeout=1, trust_env=False).is_success
        except httpx.TransportError:
            return False
