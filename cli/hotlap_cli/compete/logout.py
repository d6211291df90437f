"""`hotlap logout`."""

import click

from hotlap_cli.common.client import Site, client_errors, json_option, site_option, tell
from hotlap_client import logins
from hotlap_client.errors import ClientError, RefusedError


@click.command("logout")
@click.argument("address", metavar="[URL]", required=False)
@site_option
@json_option
def command(address: str | None, url: str | None, as_json: bool) -> None:
    """Forget the saved login for the site at URL, and revoke its token if `hotlap login` made it."""
    with client_errors(as_json):
        saved = logins.read()
        url = logins.address(address or url or next(reversed(saved), logins.DEFAULT_SITE))
        if (login := saved.get(url)) is None:
            raise ClientError(f"No login is saved for {url}.")
        logins.save(url, None)
        with Site(url, logins.checked_token(login.token), as_json) as site:
            is_revoked = login.made_token is not None and _revoke(site, login.made_token)
        rest = "is revoked" if is_revoked else f"works until you revoke it at {url}/account"
        site.show({"site": url, "revoked": is_revoked}, f"Logged out of {url}. The token {rest}.")


def _revoke(site: Site, token_id: int) -> bool:
    try:
        site.delete(f"/me/tokens/{token_id}")
    except ClientError as error:
        if not (isinstance(error, RefusedError) and error.status == 401):
            tell(error.message)
            return False
    return True
