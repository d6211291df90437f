"""What lies across the network: the broker, the site, and whether the site takes our tokens."""

import os
import re
from collections.abc import Generator
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any

import click
import httpx

from hotlap_cli.operate.doctor.findings import Finding, Findings, clock, failed, ok, skipped, warning, workers
from hotlap_client import logins
from hotlap_client.connection import Connection
from hotlap_client.errors import ClientError
from hotlap_protocol.replies.status import Readiness, SiteStatus, WorkerIdentity

_SECONDS = 10
_NAME_IT = "Name it with --site or HOTLAP_SITE_URL."
_SITE_REMEDY = "Run `hotlap doctor` on the site's host, and read the site's log."


def broker() -> Findings:
    from hotlap_cli.services.broker import named_broker_url  # a bare install has no client for it

    try:
        if named_broker_url():
            yield ok("broker", "It answers.")
    except click.ClickException as error:
        yield failed(
            "broker", error.message, "Check that it runs, and the host and password in that variable."
        )


def site(named: str | None, token_file: Path | None, *, with_workers: bool) -> Findings:
    has_worker_token = bool(token_file or os.environ.get("HOTLAP_WORKER_TOKEN"))
    try:
        is_named = bool(named or os.environ.get("HOTLAP_TOKEN") or logins.read())
        url, token = logins.choose(named, None)
    except ClientError as error:
        yield failed("site", error.message, "Correct that, and run this again.")
        return
    if has_worker_token and not named:  # it must not go to the site of some saved login
        yield failed("token", "There is a worker token, but no site to try it on.", _NAME_IT)
    if not is_named:
        yield skipped("site", f"None is named, and no login is saved. {_NAME_IT}")
        return
    yield from encryption(url)
    if not (yield from _readiness(url)):
        return
    if token:
        yield from _user_token(url, token)
    if has_worker_token and named:
        yield from _worker_token(url, token_file)
    if with_workers:
        yield from _workers(url, token)


def encryption(url: str) -> Findings:
    address = httpx.URL(url)
    if address.scheme == "http" and not re.fullmatch(r"localhost|::1|127(\.\d+){3}", address.host):
        detail = f"{url} is plain HTTP, so tokens travel in the clear."
        yield warning("site", detail, "Use its https:// address, unless you trust everyone on the network.")


def _readiness(url: str) -> Generator[Finding, None, bool]:
    """Returns whether the site is ready."""
    try:
        with Connection(url, "") as connection:
            reply = connection.http.get(f"{url}/readyz", timeout=_SECONDS)
        readiness = Readiness.model_validate_json(reply.content)
    except httpx.HTTPError as error:
        detail = f"Cannot reach {url}: {str(error) or type(error).__name__}"
        yield failed("site", detail, "Check the address, the network, and that the site runs.")
        return False
    except ValueError:
        moved = f", and points to {reply.headers['Location']}" if reply.next_request else ""
        detail = f"{url} does not answer as a Hotlap site of this age: HTTP {reply.status_code}{moved}."
        yield failed("site", detail, "Check the address, and the proxy in front of the site.")
        return False
    if readiness.ready:
        yield ok("site", f"{url} is ready.")
    for name, check in readiness.checks.items():
        if not check.ok:
            yield (failed if check.required else warning)("site", f"Its {name}: {check.detail}", _SITE_REMEDY)
    if date := reply.headers.get("Date"):
        yield clock(parsedate_to_datetime(date), "the site's")
    return readiness.ready


def _get(url: str, token: str, path: str) -> Any:
    with Connection(url, token) as connection:
        return connection.get(path, timeout=_SECONDS)


def _user_token(url: str, token: str) -> Findings:
    try:
        me = _get(url, token, "/me")
    except ClientError as error:
        yield failed("token", error.message, f"Run `hotlap login {url}`, or correct HOTLAP_TOKEN.")
    else:
        yield ok("token", f"It is that of the {me['role']} {me['name']}.")


def _worker_token(url: str, file: Path | None) -> Findings:
    remedy = "Make a new one on the site's host: hotlap admin worker-token NAME"
    try:
        token = file.read_text(errors="replace") if file else os.environ["HOTLAP_WORKER_TOKEN"]
        me = WorkerIdentity.model_validate(
            _get(url, logins.checked_token(token.strip()) or "none", "/worker/me")
        )
    except OSError as error:
        yield failed("token", f"Cannot read {file}: {error.strerror}.", "Check --token-file.")
    except ClientError as error:
        yield failed("token", error.message, remedy)
    else:
        yield ok("token", f"It is that of the worker {me.name}.")
        if file and file.stat().st_mode & 0o004:
            yield warning("token", f"Every user of this machine can read {file}.", f"chmod 600 {file}")
        for name, reason in me.set_aside.items():
            yield failed("workers", f"{name} is set aside. {reason}", "It returns once it passes its checks.")


def _workers(url: str, token: str) -> Findings:
    try:
        yield from workers(SiteStatus.model_validate(_get(url, token, "/status")), is_ours=False)
    except ClientError as error:
        yield failed("workers", error.message, _SITE_REMEDY)
