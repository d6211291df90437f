"""Taking secrets out of what is logged or shown. Our own lines hold none, but a library's error may."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from urllib.parse import unquote, urlsplit

HIDDEN = "HIDDEN"
_SHORTEST = 8
"""A shorter value, such as the password `hotlap`, would take ordinary words with it."""
_SECRET_NAME = re.compile(r"(HOTLAP_\w*(TOKEN|SECRET|PASSWORD)|PGPASSWORD)", re.IGNORECASE)

# In each, the group stays and the rest goes. None can take more than linear time.
_SHAPES = [
    re.compile(shape)
    for shape in (
        r"(hl[a-z]?_)[A-Za-z0-9_-]{43,}",
        r"(gh[opsur]_)[A-Za-z0-9]{20,}",
        r"(\$argon2)[^\s'\",)]+(?:,[tp]=[^\s'\",)]+)*",
        r"(://)[^\s/]+(?=@)",
        r"(://)[^\s/:]*:\S{1,200}(?=@)",  # a password with a slash that should have been escaped
        r"((?:Bearer|Basic|Bot) )[A-Za-z0-9._~+/=-]{16,}",
        r"(/(?:invitations|invites|(?:webhooks|interactions)/[0-9]+)/)[A-Za-z0-9._%-]{12,}",
        r"([?&](?:code|state|hm)=)[^\s&'\"]+",
        r"((?:password|secret|token)=)[^\s&]+",
        r"""((?:password|secret|token)['"]: ?b?['"])[^'"]+""",
        r"(input_value=).*",  # Pydantic's errors repeat the input,
        r"(Failing row contains )[\s\S]*?(?=\n\[SQL|\Z)",  # and Postgres's the row
        r"(DETAIL: +Key \([^=]{1,200}\)=).*",
    )
]


class Redactor:
    """It knows secrets by their shapes, and by the values that `environment` holds."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        values = {value for value in _secrets(environment) if len(value) >= _SHORTEST}
        self._values = sorted(values, key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for value in self._values:
            text = text.replace(value, HIDDEN)
        for shape in _SHAPES:
            text = shape.sub(rf"\1{HIDDEN}", text)
        return text


def _secrets(environment: Mapping[str, str]) -> Iterator[str]:
    for name, value in environment.items():
        if _SECRET_NAME.fullmatch(name):
            yield value.strip()
        elif name.upper().startswith("HOTLAP_") and "://" in value:
            with contextlib.suppress(ValueError):
                password = urlsplit(value).password or ""
                yield from (password, unquote(password))
