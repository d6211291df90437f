"""Asking GitHub or Discord who someone is, by OAuth's authorization code flow."""

import logging
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

import anyio
from pydantic import AliasChoices, BaseModel, ConfigDict, Field

from hotlap_app.core.errors import ForbiddenError, HotlapError, quote
from hotlap_app.core.settings import Settings
from hotlap_app.models.accounts import Provider

if TYPE_CHECKING:  # imported on first use, since it is slow to load and many sites never need it
    from authlib.integrations.httpx_client import AsyncOAuth2Client

log = logging.getLogger(__name__)

_SECONDS = 15
_STALE = "{} no longer accepts this sign-in. Start again."
_MISCONFIGURED = "{} refuses this site's application. Its operator must check the settings."
_EXPLANATIONS = {
    "access_denied": "You did not allow this site to use your {} account, so nothing has changed.",
    "unverified_user_email": "{} first needs you to verify your email address there.",
    "bad_verification_code": _STALE,
    "invalid_grant": _STALE,
    "application_suspended": _MISCONFIGURED,
    "incorrect_client_credentials": _MISCONFIGURED,
    "invalid_client": _MISCONFIGURED,
    "redirect_uri_mismatch": _MISCONFIGURED,
}


class ProviderError(HotlapError):
    status = 502
    code = "provider_failed"


class Account(BaseModel):
    """GitHub's id is a number, and Discord's is text."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str = Field(pattern=r"^[0-9]{1,30}$")
    handle: str = Field(validation_alias=AliasChoices("login", "username"))


class OAuthState(NamedTuple):
    """What ties the provider's answer to the browser that asked."""

    state: str
    verifier: str


@dataclass(frozen=True)
class Application:
    """This site, as it is registered with a provider."""

    provider: Provider
    client_id: str
    client_secret: str = field(repr=False)
    origin: str
    authorize_path: str
    token_path: str
    account_url: str
    scope: str | None = None
    pkce: Literal["S256"] | None = None

    async def authorization_url(self, redirect_uri: str, proofs: OAuthState) -> str:
        async with self._client(redirect_uri) as client:
            return client.create_authorization_url(self.origin + self.authorize_path, *proofs)[0]

    async def account(self, redirect_uri: str, proofs: OAuthState, code: str) -> Account:
        """The access token is used once, and not kept."""
        import httpx2
        from authlib.common.errors import AuthlibBaseError

        verifier = proofs.verifier if self.pkce else None
        try:
            with anyio.fail_after(_SECONDS):
                async with self._client(redirect_uri) as client:
                    token = await client.fetch_token(
                        self.origin + self.token_path,
                        grant_type="authorization_code",
                        code=code,
                        code_verifier=verifier,
                    )
                    if not isinstance(access := token.get("access_token"), str):
                        raise ValueError("the reply holds no access token")
                    bearer = {"Authorization": f"Bearer {access}"}
                    reply = await client.request("GET", self.account_url, withhold_token=True, headers=bearer)
            return Account.model_validate_json(reply.raise_for_status().content)
        except AuthlibBaseError as error:
            raise self.refusal(str(error.error)) from error
        except (httpx2.HTTPError, TimeoutError, ValueError) as error:
            log.warning("Sign-in with %s failed: %s: %s", self.provider.label, type(error).__name__, error)
            raise ProviderError(f"{self.provider.label} gave no usable answer. Try again later.") from error

    def refusal(self, code: str) -> HotlapError:
        if code != "access_denied":
            log.warning("%s refused a sign-in: %s", self.provider.label, quote(code))
        explanation = _EXPLANATIONS.get(code, "{} refused the sign-in.").format(self.provider.label)
        return ForbiddenError(f"{explanation} Its answer: {quote(code)}.")

    def _client(self, redirect_uri: str) -> "AsyncOAuth2Client":
        from authlib.integrations.httpx_client import AsyncOAuth2Client

        return AsyncOAuth2Client(
            self.client_id,
            self.client_secret,
            token_endpoint_auth_method="client_secret_post",
            scope=self.scope,
            redirect_uri=redirect_uri,
            code_challenge_method=self.pkce,
            headers={
                "User-Agent": "DiscordBot (hotlap, 1)" if self.provider is Provider.DISCORD else "Hotlap"
            },
            timeout=_SECONDS,
        )


def offered(settings: Settings) -> dict[Provider, Application]:
    github = Application(
        Provider.GITHUB,
        settings.github_client_id,
        settings.github_client_secret,
        settings.github_url,
        "/login/oauth/authorize",
        "/login/oauth/access_token",
        f"{settings.github_api_url.rstrip('/')}/user",
        pkce="S256",
    )
    discord = Application(
        Provider.DISCORD,
        settings.discord_client_id,
        settings.discord_client_secret,
        settings.discord_url,
        "/oauth2/authorize",
        "/api/oauth2/token",
        f"{settings.discord_url}/api/v10/users/@me",
        scope="identify",
    )
    return {one.provider: one for one in (github, discord) if one.client_id}


def form_targets(settings: Settings) -> list[str]:
    """Where a form's redirects lead. A provider that needs no consent sends the browser straight back."""
    origins = [application.origin for application in offered(settings).values()]
    return [*origins, settings.public_url] if origins and settings.public_url else origins
