"""What a command is given."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy.orm import Session

from hotlap_app.accounts import identities, users
from hotlap_app.channels.discord.messages import site_link
from hotlap_app.core.errors import HotlapError, quote
from hotlap_app.models.accounts import Provider, User
from hotlap_app.models.discord_interactions import Call


@dataclass(frozen=True)
class Context:
    db: Session
    call: Call
    site_url: str
    uploads: Sequence[tuple[str, bytes]] = ()

    @property
    def problem_name(self) -> str:
        return self.text("leaderboard_name").lower()

    def viewer(self) -> User | None:
        """None for someone with no account, who can still read what is public."""
        user = identities.find(self.db, Provider.DISCORD, self.call.person.id)
        return user and users.require_unbanned(user)

    def user(self) -> User:
        return identities.user_for(self.db, Provider.DISCORD, self.call.person.id, self.call.person.username)

    def organizer(self) -> User:
        return users.require_organizer(self.user())

    def text(self, option: str) -> str:
        return self.call.options.get(option, "")

    def number(self, option: str) -> int | None:
        if not (text := self.text(option)):
            return None
        try:
            return int(text)
        except ValueError:
            raise HotlapError(f"'{option}' must be a whole number, not {quote(text)}.") from None

    def link(self, path: str, **query: object) -> str:
        return site_link(self.site_url, path, **query)
