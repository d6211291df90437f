"""The site's settings. Each is also read from the environment, as `HOTLAP_` and its name in capitals."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, HttpUrl, model_validator

from hotlap_app.discord.settings import BotSettings


def _origin(text: str) -> str:
    url = HttpUrl(text.strip())
    if url.path != "/" or url.query or url.fragment or url.username:
        raise ValueError("give only the scheme, host and port, as in https://hotlap.example.org")
    return str(url).rstrip("/")


_Origin = Annotated[str, AfterValidator(_origin)]


class Settings(BotSettings):
    database_url: str = Field(min_length=1, repr=False)
    broker_url: str = Field(min_length=1, repr=False)
    public_url: _Origin | None = None
    """Where people reach the site, for links that leave it. It has no slash at its end."""
    lease_seconds: float = Field(default=30, gt=0, le=86400)
    """How long a job stays with a worker that sends no heartbeat."""
    sweep_seconds: float = Field(default=5, gt=0, le=3600)
    max_attempts: int = Field(default=3, ge=1)
    """The tries that may fail through our own fault before a job ends as `system_error`."""
    worker_broker_url: str = Field(default="", pattern=r"^(rediss?://.+)?$", repr=False)
    """The broker as workers reach it, for those that name none."""
    card_tolerance: float = Field(default=0.03, gt=0, le=1)
    """By what share a GPU's calibration may differ from that of its type's pinned card."""
    rest_seconds: float = Field(default=15, ge=0, le=86400)
    """How long no reference is measured after the site has started, or a measurement has given way."""
    build_days: float = Field(default=14, gt=0, le=36500)
    """How long an artifact is kept for resubmissions."""
    session_days: int = Field(default=30, ge=1, le=400)
    secure_cookies: bool = False
    """Mark cookies `Secure` even where a proxy hides that the request came over HTTPS."""
    database_connections: int = Field(default=10, ge=1)
    """For the requests of one site process. Its sweep uses one more."""
    github_client_id: str = ""
    github_client_secret: str = Field(default="", repr=False)
    github_url: _Origin = "https://github.com"
    github_api_url: Annotated[str, AfterValidator(lambda text: str(HttpUrl(text)))] = "https://api.github.com"
    discord_client_id: str = ""
    discord_client_secret: str = Field(default="", repr=False)
    discord_url: _Origin = "https://discord.com"

    @model_validator(mode="after")
    def _applications_are_whole(self) -> Self:
        for name, parts in {
            "GITHUB": (self.github_client_id, self.github_client_secret),
            "DISCORD": (self.discord_client_id, self.discord_client_secret),
        }.items():
            if any(parts) and not all(parts):
                raise ValueError(
                    f"set both HOTLAP_{name}_CLIENT_ID and HOTLAP_{name}_CLIENT_SECRET, or neither"
                )
        return self

    @model_validator(mode="after")
    def _bot_can_link(self) -> Self:
        if self.has_bot and self.public_url is None:
            raise ValueError("the Discord bot needs HOTLAP_PUBLIC_URL, for its links")
        return self
