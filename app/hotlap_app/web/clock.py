"""Moments and spans in words. `static/clock.js` keeps the same words current."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from markupsafe import Markup

_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))


def moment(at: datetime, zone: str | None = None) -> Markup:
    return Markup('<time datetime="{}">{}</time>').format(_stamp(at), _written(at, zone))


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
    return _running("left", until, span((until - datetime.now(UTC)).total_seconds()))


def ago(at: datetime) -> Markup:
    seconds = (datetime.now(UTC) - at).total_seconds()
    return _running("ago", at, f"{span(seconds, 1)} ago" if seconds >= 60 else "just now")


def _running(kind: str, at: datetime, words: str) -> Markup:
    """A board has fifty of these, and none of the parts needs escaping."""
    stamp = _stamp(at)
    title = f"{stamp[:10]} {stamp[11:16]} UTC"
    return Markup(f'<time datetime="{stamp}" title="{title}" data-clock="{kind}">{words}</time>')


def _stamp(at: datetime) -> str:
    return at.astimezone(UTC).isoformat("T", "seconds")


def _written(at: datetime, zone: str | None = None) -> str:
    return f"{at.astimezone(ZoneInfo(zone) if zone else UTC):%Y-%m-%d %H:%M %Z}"
