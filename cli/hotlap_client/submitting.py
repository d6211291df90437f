"""Sending a submission once, and following it to its end, through restarts of the site."""

import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx
from httpx_sse import EventSource

from hotlap_client.connection import Connection
from hotlap_client.errors import ClientError, RefusedError, UnreachableError
from hotlap_protocol.intake import IntakeError, read_uploads
from hotlap_protocol.intake.names import clean_path

PathLike = str | os.PathLike[str]
Files = PathLike | Iterable[PathLike] | Mapping[str, str | bytes]
"""Files, folders and archives on disk, or contents by their names."""

_SILENCE = httpx.Timeout(40, connect=10)
"""The site sends a comment every 15 s."""
_RECONNECT_SECONDS = 0.5


def new_key() -> str:
    return os.urandom(16).hex()


def submit(site: Connection, files: Files, problem: str, hardware: str, mode: str, key: str) -> int:
    fields = {"problem": problem, "hardware": hardware, "mode": mode}
    return _send(site, "/submissions", key, data=fields, files=[("files", file) for file in _read(files)])


def rank_best(site: Connection, submission_id: int, key: str) -> int:
    return _send(site, f"/submissions/{submission_id}/rank-best", key)


def cancel(site: Connection, submission_id: int) -> Any:
    return site.persist(lambda: site.post(f"/submissions/{submission_id}/cancel"))


def has_ended(state: Any) -> bool:
    return state["status"] in ("done", "cancelled")


def follow(site: Connection, submission_id: int) -> Iterator[Any]:
    """Each new state, up to the last."""
    last = None
    for state in _states(site, f"/submissions/{submission_id}"):
        if state != last:
            yield (last := state)
        if has_ended(state):
            return


def _states(site: Connection, path: str) -> Iterator[Any]:
    """The plain request waits out an outage. It also gets the result where a proxy holds events back."""
    while True:
        yield site.get(path)
        with (
            suppress(ClientError, ValueError),
            site.stream("GET", f"{path}/events", timeout=_SILENCE) as reply,
        ):
            for event in EventSource(reply).iter_sse():
                if event.event == "state":
                    yield json.loads(event.data)
        time.sleep(_RECONNECT_SECONDS)


def _send(site: Connection, path: str, key: str, **options: Any) -> int:
    if not (key and key.isascii() and key.isprintable() and key == key.strip()):
        raise ClientError("A key must be printable ASCII, with no space at its ends.")
    try:
        return int(site.persist(lambda: site.post(path, headers={"Idempotency-Key": key}, **options))["id"])
    except (UnreachableError, RefusedError) as error:
        if isinstance(error, RefusedError) and (error.status < 500 or error.code == "disk_full"):
            raise
        raise in_doubt(str(error), key) from error


def in_doubt(cause: str, key: str) -> UnreachableError:
    advice = f"Send it again with the key {key} (--key), and it counts only once."
    error = UnreachableError(f"{cause} The upload may have arrived. {advice}")
    error.key = key
    return error


def _read(files: Files) -> list[tuple[str, bytes]]:
    try:
        if isinstance(files, Mapping):
            uploads = [
                (name, text.encode() if isinstance(text, str) else text) for name, text in files.items()
            ]
        else:
            paths = [files] if isinstance(files, str | os.PathLike) else files
            uploads = read_uploads([Path(path) for path in paths])
        for name, _ in uploads:
            clean_path(name)  # on the way, a name that the site refuses could turn into one that it takes
    except IntakeError as error:
        raise ClientError(str(error)) from error
    return uploads
