"""What all protocol types share."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from hotlap_protocol.text import printable as printable


def shorten(text: str, limit: int) -> str:
    """Keep about `limit` characters from both ends of `text`, with a notice of the cut."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half:,} characters cut ...]\n{text[-half:]}"


Text = Annotated[str, BeforeValidator(lambda value: printable(value) if isinstance(value, str) else value)]
Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Model(BaseModel):
    """An immutable value. Unknown fields are dropped, so an older reader accepts a newer writer."""

    model_config = ConfigDict(frozen=True, ser_json_bytes="base64", val_json_bytes="base64")


class Authored(Model):
    """Typed by a person, so an unknown key is a mistake."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
