"""Serves the site on a socket that `hotlap up` has bound: `python -m hotlap_cli.serve FD`."""

import socket
import sys

import uvicorn

from hotlap_cli.logs import log_to_stderr

if __name__ == "__main__":
    log_to_stderr("site")
    config = uvicorn.Config(
        "hotlap_app.main:create_app",
        factory=True,
        log_config=None,
        access_log=False,
        timeout_graceful_shutdown=3,
    )
    # uvicorn's own `--fd` would take it for a Unix socket, and so leave Nagle's delay on.
    uvicorn.Server(config).run(sockets=[socket.socket(fileno=int(sys.argv[1]))])
