"""Pointing out a `HOTLAP_` variable that nothing reads."""

import difflib
import logging
import os

_OF_COMMANDS = (
    "BROKER_URL",
    "BWRAP",
    "CACHE_DIR",
    "CACHE_GIB",
    "CHROMIUM",
    "CONDA_CHANNEL",
    "DATABASE_URL",
    "DATA_DIR",
    "LOG_FORMAT",
    "LOG_LEVEL",
    "PATIENCE",
    "POSTGRES",
    "PROGRAMS_DIR",
    "SANDBOX_PATHS",
    "SITE_URL",
    "TOKEN",
    "VALKEY_SERVER",
    "WORKER_TOKEN",
)
"""Beside the fields of the site's `Settings`. A test holds this equal to the source."""
_PREFIX = "HOTLAP_"

logger = logging.getLogger(__name__)


def unknown_variables() -> list[str]:
    """A sentence for each. Where the site's settings cannot be listed, only a near miss gets one."""
    ours = {variable for variable in os.environ if variable.upper().startswith(_PREFIX)}
    others = sorted(ours.difference(_PREFIX + name for name in _OF_COMMANDS))
    of_site = _of_site() if others else []
    found = []
    for variable in others:
        if (name := variable.upper().removeprefix(_PREFIX)) in of_site:  # it takes any case of letters
            continue
        if near := difflib.get_close_matches(name, [*_OF_COMMANDS, *of_site], 1, 0.7 if of_site else 0.85):
            found.append(f"{variable} is not a setting. Did you mean {_PREFIX}{near[0]}?")
        elif of_site:
            found.append(f"{variable} is not a setting.")
    return found


def warn_of_unknown_variables() -> None:
    for sentence in unknown_variables():
        logger.warning("%s", sentence)


def _of_site() -> list[str]:
    try:
        from hotlap_app.core.settings import Settings
    except ImportError:  # no `server` extra
        return []
    return [name.upper() for name in Settings.model_fields]
