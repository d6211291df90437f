"""Asking before a change that loses or reveals something. Every channel shows the same words."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from hotlap_app.core.errors import ConflictError

Confirmed = bool | Collection[str]
"""True for whatever follows, or else the keys of the consequences that the user has read."""


class Consequence(NamedTuple):
    key: str
    """One word. It stays the same where only a count in the text changes."""
    text: str
    code: str | None = None


class UnconfirmedError(ConflictError):
    code = "confirmation_needed"

    def __init__(self, consequences: list[Consequence]) -> None:
        lines = [*(one.text for one in consequences), "To go on, send it again with confirm=true."]
        super().__init__("\n".join(lines), code=next((one.code for one in consequences if one.code), None))
        self.consequences = consequences


def require(consequences: Iterable[Consequence], confirmed: Confirmed) -> None:
    if confirmed is not True:
        found = list(consequences)
        if any(one.key not in (confirmed or ()) for one in found):
            raise UnconfirmedError(found)
