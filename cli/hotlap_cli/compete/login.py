"""`hotlap login`."""

import ipaddress
import socket
import sys

import click
import httpx

from hotlap_cli.common.client import Site, client_errors, json_option, site_option, tell
from hotlap_client import logins
from hotlap_client.errors import ClientError
from hotlap_client.logins import Login


@click.command("login")
@click.argument("address", metavar="[URL]", required=False)
@site_option
@click.option("--name", help="Your name on the site. The password is asked for, or read from stdin.")
@click.option("--token", help="Save this API token instead. With -, it is asked for, or read from stdin.")
@json_option
def command(address: str | None, url: str | None, name: str | None, token: str | None, as_json: bool) -> None:
    """Save a login for the site at URL, which becomes the default site of every command.

    If you sign in with GitHub or Discord, make a token on your account page and give that.
    """
    if name and token:
        raise click.UsageError("Give --name or --token, not both.")
    with client_errors(as_json):
        url = logins.address(address or url or next(reversed(logins.read()), logins.DEFAULT_SITE))
        logins.read()  # a damaged file is found before a token is made
        if _is_unencrypted(httpx.URL(url)):
            tell(f"Warning: {url} does not use HTTPS, so others on the network can read your login.")
        if not name and not token:
            name = _ask(f"Name on {url} (empty to give a token)")
        made = None
        if name:
            label = f"hotlap login on {socket.gethostname()}"[:60]
            with Site(url, "", as_json) as site:
                body = {"name": name, "password": _ask("Password", hidden=True), "label": label}
                reply = site.post("/login", json=body)
            token, made = reply["token"], reply["id"]
        elif token in (None, "", "-"):
            token = _ask(f"Token from {url}/account", hidden=True)
        if not (token := logins.checked_token((token or "").strip())):
            raise ClientError("No name and no token were given.")
        with Site(url, token, as_json) as site:
            me = site.get("/me")
        logins.save(url, Login(me["name"], token, made))
        site.show(me | {"site": url}, f"Logged in to {url} as {me['name']}. Saved in {logins.file()}.")


def _ask(question: str, hidden: bool = False) -> str:
    if not sys.stdin.isatty():
        return sys.stdin.readline().rstrip("\r\n")
    return str(click.prompt(question, default="", show_default=False, hide_input=hidden, err=True))


def _is_unencrypted(url: httpx.URL) -> bool:
    try:
        is_local = ipaddress.ip_address(url.host).is_loopback
    except ValueError:
        is_local = url.host == "localhost"
    return url.scheme == "http" and not is_local
