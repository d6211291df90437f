"""Reading the site's settings from the environment, with a plain error for a wrong or unsafe one."""

from typing import Any, TypeVar

import click
from pydantic import ValidationError
from pydantic_settings import BaseSettings

from hotlap_app.core.settings import Settings
from hotlap_app.core.unsafe_settings import unsafe_reasons
from hotlap_cli.system.variables import warn_of_unknown_variables

_Settings = TypeVar("_Settings", bound=BaseSettings)


def read_settings(kind: type[_Settings], **given: Any) -> _Settings:
    """No error repeats a value, which may be a secret."""
    try:
        return kind(**given)
    except ValidationError as error:
        lines = (
            "".join(f"HOTLAP_{name}: ".upper() for name in problem["loc"][:1])
            + ("it must be set" if problem["type"] == "missing" else problem["msg"]).removeprefix(
                "Value error, "
            )
            for problem in error.errors()
        )
        raise click.ClickException("A setting is wrong. " + ". ".join(lines) + ".") from None


def read_site_settings(host: str, **given: Any) -> Settings:
    """For a site that is about to listen on `host`."""
    warn_of_unknown_variables()
    settings = read_settings(Settings, **given)
    if found := unsafe_reasons(settings, host):
        listed = "".join(f"\n- {danger}" for danger in found)
        raise click.ClickException(
            f"Others can reach this site, and its settings are not safe for that.{listed}"
        )
    return settings
