"""Reading the site's settings from the environment, with a plain error for a wrong one."""

from typing import Any, TypeVar

import click
from pydantic import ValidationError
from pydantic_settings import BaseSettings

_Settings = TypeVar("_Settings", bound=BaseSettings)


def read_settings(kind: type[_Settings], **given: Any) -> _Settings:
    """No error repeats a value, which may be a secret."""
    try:
        return kind(**given)
    except ValidationError as error:
        lines = (
            "".join(f"HOTLAP_{name}: ".upper() for name in problem["loc"][:1])
            + problem["msg"].removeprefix("Value error, ")
            for problem in error.errors()
        )
        raise click.ClickException("A setting is wrong. " + ". ".join(lines) + ".") from None
