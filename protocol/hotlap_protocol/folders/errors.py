"""How reading a problem fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike

from pydantic import ValidationError

from hotlap_protocol.intake import IntakeError


class ProblemError(Exception):
    """The problem cannot be read, or cannot run as asked."""


@contextmanager
def mistakes_in(path: str | PathLike[str]) -> Iterator[None]:
    """Turn a validation error into one that names the file and each key."""
    try:
        yield
    except ValidationError as error:
        lines = [f"{path}: {'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors()]
        raise ProblemError("\n".join(lines)) from error
    except IntakeError as error:
        raise ProblemError(str(error)) from error
