"""Moments and spans in words. `static/clock.js` keeps the same words current."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from markupsafe import Markup

from hotlap_app.core.errors import HotlapError
from hotlap_protocol.competition import read_deadline

_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


def moment(at: datetime, zone: str | None = None) -> Markup:
    return Markup('<time datetime="{}">{}</time>').format(_stamp(at), written(at, zone))


def span(seconds: float, parts: int = 2) -> str:
    """`3 d 4 h`, `12 min`, `0 s`."""
    left = max(0, int(seconds))
    first = next((index for index, (_, size) in enumerate(_UNITS) if left >= size), len(_UNITS) - 1)
    words: list[str] = []
    for unit, size in _UNITS[first : first + parts]:
        count, left = divmod(left, size)
        if count or not words:
            words.append(f"{count} {unit}")
    return " ".join(words)


def time_left(until: datetime) -> Markup:
    return Markup(f"{opening(until, 'left')}{span((until - datetime.now(UTC)).total_seconds())}</time>")


def ago(at: datetime) -> Markup:
    return Markup(f"{opening(at, 'ago')}{age(datetime.now(UTC) - at)}</time>")


def age(passed: timedelta) -> str:
    seconds = passed.total_seconds()
    for unit, size in _UNITS[:-1]:
        if seconds >= size:
            return f"{seconds // size:.0f} {unit} ago"
    return "just now"


def opening(at: datetime, kind: str) -> Markup:
    """The start tag of a running clock. None of its parts needs escaping."""
    stamp = _stamp(at)
    return Markup(f'<time datetime="{stamp}" title="{stamp[:10]} {stamp[11:16]} UTC" data-clock="{kind}">')


def _stamp(at: datetime) -> str:
    return at.astimezone(UTC).isoformat("T", "seconds")


def written(at: datetime, zone: str | None = None) -> str:
    return f"{at.astimezone(ZoneInfo(zone) if zone else UTC):%Y-%m-%d %H:%M %Z}"


def read_end(text: str, zone: str | None, field: str) -> datetime | None:
    """What someone typed for the end of something. None if that is nothing."""
    try:
        return read_deadline(text.strip(), zone or "UTC")
    except ValueError as error:
        message = str(error).partition(", or add an offset")[0]
        raise HotlapError(f"{message[0].upper()}{message[1:]}.", field=field) from error
