"""Calling a site's API from a command."""

import functools
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import click
import httpx

from hotlap_cli.lazy import BadCallError
from hotlap_protocol.base import printable

DEFAULT_SITE = "http://127.0.0.1:8000"
_TIMEOUT = httpx.Timeout(120, connect=10)


class RefusedError(click.ClickException):
    """The site said no. `code` is the API's."""

    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(printable(message))
        self.status = status
        self.code = code


class Site:
    """Paths are under /api/v1. Options are those of httpx, such as `json`, `params` and `files`."""

    def __init__(self, http: httpx.Client, url: str, as_json: bool) -> None:
        self._http = http
        self.url = url
        self.as_json = as_json

    def get(self, path: str, **options: Any) -> Any:
        return self.call("GET", path, **options)

    def post(self, path: str, **options: Any) -> Any:
        return self.call("POST", path, **options)

    def put(self, path: str, **options: Any) -> Any:
        return self.call("PUT", path, **options)

    def delete(self, path: str, **options: Any) -> Any:
        return self.call("DELETE", path, **options)

    def call(self, method: str, path: str, **options: Any) -> Any:
        """The reply's JSON, or None if it has no body."""
        with self.stream(method, path, **options) as reply:
            try:
                return json.loads(body) if (body := reply.read()) else None
            except ValueError:
                raise self._not_a_site(reply) from None

    @contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        """A successful reply that has not been read. Parameters that are None are left out."""
        params = {key: value for key, value in options.pop("params", {}).items() if value is not None}
        try:
            with self._http.stream(
                method, f"{self.url}/api/v1{path}", params=params or None, **options
            ) as reply:
                if not reply.is_success:
                    raise self._refusal(reply)
                yield reply
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise BadCallError(
                f"Cannot reach {self.url}: {error}. Name the site with --site or HOTLAP_SITE_URL."
            ) from error

    def show(self, reply: Any, text: str) -> None:
        """Print the reply under --json, and else the text."""
        click.echo(json.dumps(reply, indent=2) if self.as_json else printable(text))

    def _refusal(self, reply: httpx.Response) -> click.ClickException:
        try:
            error = json.loads(reply.read())["error"]
            code, message = str(error["code"]), str(error["message"])
        except (ValueError, KeyError, TypeError):
            return self._not_a_site(reply)
        if "Authorization" not in self._http.headers and reply.status_code == 401:
            message = "A token is needed. Make one on your account page, and put it in HOTLAP_TOKEN."
        return RefusedError(reply.status_code, code, message)

    def _not_a_site(self, reply: httpx.Response) -> BadCallError:
        moved = f", and points to {printable(reply.headers['Location'])}" if reply.next_request else ""
        return BadCallError(f"{self.url} did not answer as a Hotlap site: HTTP {reply.status_code}{moved}.")


def segment(text: str) -> str:
    """What a user typed, as one part of a path."""
    return quote(text, safe="", errors="replace").replace(".", "%2E") or "%20"


def site_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add --site, --token and --json to a command, which gets them as `site`."""

    @click.option(
        "--site",
        "url",
        envvar="HOTLAP_SITE_URL",
        default=DEFAULT_SITE,
        metavar="URL",
        show_default=True,
        show_envvar=True,
        help="The site's address.",
    )
    @click.option("--token", envvar="HOTLAP_TOKEN", default="", show_envvar=True, help="Your API token.")
    @click.option("--json", "as_json", is_flag=True, help="Print the site's reply as JSON.")
    @functools.wraps(command)
    def with_site(*, url: str, token: str, as_json: bool, **arguments: Any) -> None:
        url, token = url.strip().rstrip("/"), token.strip()
        if not url.lower().startswith(("http://", "https://")):
            raise click.BadParameter("it must start with http:// or https://.", param_hint="--site")
        if not (token.isascii() and token.isprintable()):
            raise click.BadParameter("it holds characters that no token has.", param_hint="--token")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        with httpx.Client(headers=headers, timeout=_TIMEOUT) as http:
            try:
                command(site=Site(http, url, as_json), **arguments)
            except RefusedError as error:
                if as_json:
                    click.echo(json.dumps({"error": {"code": error.code, "message": error.message}}))
                raise

    return with_site
