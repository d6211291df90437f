"""One site process, on a socket that is already bound: `python -m hotlap_cli.operate.serve FD`."""

import contextlib
import ctypes
import gc
import resource
import socket
import sys

import uvicorn

from hotlap_app.core.settings import Settings
from hotlap_app.main import create_app
from hotlap_app.web.heads import BoundedHeads
from hotlap_cli.system.logs import log_to_stderr

_STOP_SECONDS = 5
"""For the requests in progress. Live pages are let go at once."""
_KEEP_ALIVE_SECONDS = 125
"""Longer than proxies keep an idle connection, so that none sends a request into one that we are closing."""
_MOST_FILES = 65536
_OBJECTS_BETWEEN_COLLECTIONS = 10_000
_M_ARENA_MAX = -8
_SWITCH_SECONDS = 0.001
"""A worker's call needs the interpreter dozens of times, and each time waits so long for a busy thread."""


def serve(listener: socket.socket, settings: Settings) -> None:
    """Until Ctrl-C or SIGTERM, which is raised again afterwards."""
    _allow_many_connections()
    _share_one_heap()
    sys.setswitchinterval(_SWITCH_SECONDS)
    config = uvicorn.Config(
        create_app(settings),
        http=BoundedHeads,
        log_config=None,
        access_log=False,
        server_header=False,
        forwarded_allow_ips=_proxies(settings),
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_STOP_SECONDS,
    )
    _collect_less_often()
    # uvicorn's own `--fd` would take it for a Unix socket, and so leave Nagle's delay on.
    uvicorn.Server(config).run(sockets=[listener])


def _proxies(settings: Settings) -> list[str]:
    return ["*"] if "*" in settings.trusted_proxies else ["127.0.0.1", "::1", *settings.trusted_proxies]


def _collect_less_often() -> None:
    """A full collection would stop every request while it looks at all that was imported."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)


def _share_one_heap() -> None:
    """glibc would give threads a heap each, and what one has freed is of no use to the others."""
    with contextlib.suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _allow_many_connections() -> None:
    """Each live page is an open file, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _MOST_FILES)), hard))


if __name__ == "__main__":
    log_to_stderr("site")
    serve(socket.socket(fileno=int(sys.argv[1])), Settings())
