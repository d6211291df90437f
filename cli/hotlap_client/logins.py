"""Which site to call, and with which token. A saved token goes only to the site that it was saved for."""

import json
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

import httpx

from hotlap_client.errors import ClientError

DEFAULT_SITE = "http://127.0.0.1:8000"


class Login(NamedTuple):
    name: str
    token: str
    made_token: int | None = None
    """The token's id, if logging in made it. Only such a one is revoked at the logout."""


def choose(site: str | None, token: str | None) -> tuple[str, str]:
    """The address and the token, which may be empty. Each comes from the environment if it is not given."""
    site = site or os.environ.get("HOTLAP_SITE_URL")
    token = (token or os.environ.get("HOTLAP_TOKEN", "")).strip()
    if token:  # nothing says that it belongs to the site of the last login
        return address(site or DEFAULT_SITE), checked_token(token)
    logins = read()
    url = address(site or next(reversed(logins), DEFAULT_SITE))
    return url, checked_token(logins[url].token) if url in logins else ""


def address(site: str) -> str:
    """One spelling for each site."""
    try:
        url = httpx.URL(site.strip())
        url = url.copy_with(port=url.port)  # now that the scheme is in lower case, its default port goes
        url.raw_host.decode().encode("idna")
    except (httpx.InvalidURL, UnicodeError) as error:
        raise ClientError(f"The site's address is not valid: {error}") from error
    if url.scheme not in ("http", "https") or not url.host:
        raise ClientError("The site's address must start with http:// or https://, and name a host.")
    return str(url.copy_with(query=None, fragment=None)).rstrip("/")


def checked_token(token: str) -> str:
    if not (token.isascii() and token.isprintable()):
        raise ClientError("The token holds characters that no token has.")
    return token


def file() -> Path:
    home = os.path.expanduser("~")  # noqa: PTH111 (`Path.home` raises for a user who has none)
    return Path(os.environ.get("XDG_CONFIG_HOME") or f"{home}/.config", "hotlap", "logins.json")


def read() -> dict[str, Login]:
    """By address, the latest last."""
    try:
        return {
            url: Login(str(saved["name"]), str(saved["token"]), saved.get("made_token"))
            for url, saved in json.loads(file().read_bytes()).items()
        }
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise ClientError(f"Cannot read the saved logins in {file()}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise ClientError(f"{file()} is damaged. Remove it, and run `hotlap login` again.") from error


def save(url: str, login: Login | None) -> None:
    """None forgets the site."""
    logins = {other: saved._asdict() for other, saved in read().items() if other != url}
    if login:
        logins[url] = login._asdict()
    try:
        file().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file().parent) as folder:
            new = Path(folder, "logins.json")
            new.touch(mode=0o600)
            new.write_text(json.dumps(logins, indent=2) + "\n")
            new.replace(file())
    except OSError as error:
        raise ClientError(f"Cannot save the login in {file()}: {error.strerror}.") from error
