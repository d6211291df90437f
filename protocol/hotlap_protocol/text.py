"""Text and names from strangers. The command line starts from here, so this imports no Pydantic."""

import re

MAX_NAME_BYTES = 255
"""Of one part of a path."""

_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]{0,32}[mK]")
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Return `text` in a form that Postgres can store and that cannot steer a terminal."""
    return _UNPRINTABLE.sub("\ufffd", _COLOUR_CODE.sub("", text).replace("\r\n", "\n"))
