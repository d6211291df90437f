"""A loopback proxy in front of a test's site, which fails as a network or a restart does."""

import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

BAD_GATEWAY = b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 4\r\nConnection: close\r\n\r\n<h1>"


class Relay(socketserver.ThreadingTCPServer):
    """`faults` holds what happens to each next upload: `drop` its reply, or answer `502` in its place."""

    daemon_threads = True

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.target, self.faults, self.heard = target, [], b""
        self.callers = []

    def go_down(self):
        """Cut every connection, and answer 502 until `target` is set again."""
        self.target = None
        for caller in self.callers:
            with suppress(OSError):
                caller.shutdown(socket.SHUT_RDWR)


class _Handler(socketserver.BaseRequestHandler):
    fault = None

    def handle(self):
        self.server.callers.append(self.request)
        if self.server.target is None:
            self.request.recv(65536)
            self.request.sendall(BAD_GATEWAY)
            return
        address = ("127.0.0.1", urlsplit(self.server.target).port)
        with suppress(OSError), socket.create_connection(address) as site:
            threading.Thread(target=self._forward, args=(site,), daemon=True).start()
            while reply := site.recv(65536):
                if self.fault:
                    self.request.sendall(BAD_GATEWAY if self.fault == "502" else b"")
                    return
                self.request.sendall(reply)

    def _forward(self, site):
        with suppress(OSError):
            while request := self.request.recv(65536):
                self.server.heard += request
                if request.startswith(b"POST") and self.server.faults:
                    self.fault = self.server.faults.pop(0)
                site.sendall(request)
            site.shutdown(socket.SHUT_WR)


@contextmanager
def relay(target):
    with Relay(target) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
