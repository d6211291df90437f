"""The problem and hardware of an upload that leaves them out, from its `#!POPCORN` lines."""

from sqlalchemy.orm import Session

from hotlap_app.core.errors import HotlapError, quote
from hotlap_app.models.problems import ProblemVersion
from hotlap_app.problems import competition_rules
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.headers import read_header


def problem_in(bundle: Bundle) -> str:
    match read_header(bundle).problems:
        case (slug,):
            return slug
        case (first, second, *_):
            raise HotlapError(
                f"The #!POPCORN lines name more than one problem: {quote(first)} and {quote(second)}. "
                "Keep one, or name the problem as you submit."
            )
    raise HotlapError(
        "The field 'problem' is missing. Name it as you submit, "
        "or put the line '#!POPCORN leaderboard NAME' in your file."
    )


def hardware_in(db: Session, version: ProblemVersion, bundle: Bundle) -> str:
    """Of several, the one that the problem runs on here. With no line, the problem's only hardware."""
    named, offered = read_header(bundle).hardware, competition_rules.offered(db, version)
    wanted = {name.lower() for name in named}
    fitting = [name for name in offered if not wanted or name.lower() in wanted]
    if len(fitting) == 1:
        return fitting[0]
    if named and not fitting:
        return named[0]  # to be refused as if the request had named it
    if named:
        raise HotlapError(
            f"The #!POPCORN lines name {' and '.join(fitting)}, and a submission runs on one. "
            "Keep one, or name the hardware as you submit."
        )
    choices = f" Choose one of: {', '.join(offered)}." if offered else ""
    raise HotlapError(
        "The field 'hardware' is missing. Name it as you submit, "
        f"or put the line '#!POPCORN gpu NAME' in your file.{choices}"
    )
