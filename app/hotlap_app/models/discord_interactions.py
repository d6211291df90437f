"""What Discord posts to the site, and the proof that Discord sent it."""

import time
from enum import IntEnum
from typing import Annotated, Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from pydantic import Field

from hotlap_app.core.errors import UnauthenticatedError
from hotlap_protocol.base import Model, Text

MAX_AGE_SECONDS = 300
"""Older requests are replays. Within this time, the stored id keeps a command from running twice."""
TOKEN_SECONDS = 15 * 60
"""How long a first reply can be edited."""
MAX_FILE_BYTES = 10 * 2**20

Snowflake = Annotated[str, Field(pattern=r"^[0-9]{1,20}$")]


class Kind(IntEnum):
    PING = 1
    COMMAND = 2
    AUTOCOMPLETE = 4


class OptionType(IntEnum):
    SUBCOMMAND = 1
    GROUP = 2
    STRING = 3
    INTEGER = 4
    ATTACHMENT = 11


class Person(Model):
    id: Snowflake
    username: Text = ""


class Attachment(Model):
    filename: Text
    size: int
    url: str = Field(repr=False)


class _Member(Model):
    user: Person


class _Option(Model):
    name: Text
    type: int
    value: Text | int | float | bool | None = None
    focused: bool = False
    options: tuple["_Option", ...] = ()


class _Resolved(Model):
    attachments: dict[str, Attachment] = {}


class _Data(Model):
    name: Text = ""
    options: tuple[_Option, ...] = ()
    resolved: _Resolved = _Resolved()


class Interaction(Model):
    type: int
    id: Snowflake = "0"
    token: str = Field(default="", repr=False)
    channel_id: Snowflake | None = None
    member: _Member | None = None
    user: Person | None = None
    attachment_size_limit: int = MAX_FILE_BYTES
    data: _Data = _Data()


class Call(Model):
    """A slash command as someone typed it. `name` is all its words, such as `leaderboard submit test`."""

    name: str
    person: Person
    options: dict[str, str] = {}
    attachments: tuple[Attachment, ...] = ()
    focused: str | None = None
    channel_id: str | None = None
    max_file_bytes: int = MAX_FILE_BYTES

    @classmethod
    def of(cls, interaction: Interaction) -> Self:
        """Raises `ValueError` if a part is missing."""
        data = interaction.data
        words, options = [data.name], data.options
        while options and options[0].type in (OptionType.SUBCOMMAND, OptionType.GROUP):
            words.append(options[0].name)
            options = options[0].options
        person = interaction.member.user if interaction.member else interaction.user
        files = [str(option.value) for option in options if option.type == OptionType.ATTACHMENT]
        if interaction.type == Kind.AUTOCOMPLETE:  # they are not uploaded yet
            files = []
        if person is None or not set(files) <= set(data.resolved.attachments):
            raise ValueError("the caller or an attachment is missing")
        return cls(
            name=" ".join(words),
            person=person,
            options={
                option.name: str(option.value).strip() for option in options if option.value is not None
            },
            attachments=tuple(data.resolved.attachments[file] for file in files),
            focused=next((option.name for option in options if option.focused), None),
            channel_id=interaction.channel_id,
            max_file_bytes=min(interaction.attachment_size_limit, MAX_FILE_BYTES),
        )


def verify(public_key: str, signature: str, timestamp: str, body: bytes) -> None:
    key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key))
    try:
        key.verify(bytes.fromhex(signature), timestamp.encode() + body)
        signed_at = int(timestamp)
    except (InvalidSignature, ValueError):
        raise UnauthenticatedError("The signature is not Discord's.", code="bad_signature") from None
    now = time.time()
    if not now - MAX_AGE_SECONDS <= signed_at <= now + MAX_AGE_SECONDS:
        raise UnauthenticatedError(
            f"The request was not signed within {MAX_AGE_SECONDS} s of the site's clock.", code="replayed"
        )
