"""Rendering pages. Every value is escaped unless a filter here returns it as markup."""

from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hotlap_app.problems.statements import statement_html
from hotlap_protocol.base import printable, shorten
from hotlap_protocol.units import format_ratio, format_seconds, format_throughput

_MAX_SOURCE_SHOWN = 100_000


def _moment(moment: datetime, zone: str | None = None) -> Markup:
    utc = moment.astimezone(UTC)
    shown = utc.astimezone(ZoneInfo(zone)) if zone else utc
    return Markup('<time datetime="{}">{}</time>').format(
        utc.isoformat("T", "seconds"), f"{shown:%Y-%m-%d %H:%M %Z}"
    )


def _size(count: int) -> str:
    if count < 1024:
        return f"{count} B"
    return f"{count / 1024:.1f} KiB" if count < 2**20 else f"{count / 2**20:.1f} MiB"


def _source(content: bytes) -> str:
    if b"\0" in content:
        return f"A binary file of {_size(len(content))}."
    return printable(shorten(content.decode(errors="replace"), _MAX_SOURCE_SHOWN))


_environment = Environment(
    loader=PackageLoader("hotlap_app"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.filters.update(
    statement=statement_html,
    rate=format_throughput,
    throughput=lambda rate: format_throughput(rate.per_second, rate.unit) if rate else "",
    ratio=lambda ratio: format_ratio(ratio) if ratio else "",
    share=lambda share: "" if not share else f"{share:.1%}" if share >= 0.001 else "<0.1%",
    moment=_moment,
    source=_source,
    size=_size,
    seconds=format_seconds,
    words=lambda name: name.replace("_", " ").capitalize(),
)


def render(request: Request, template: str, *, status: int = 200, **context: Any) -> HTMLResponse:
    """`visitor` is None on an error page that is shown before the cookie has been read."""
    visitor = getattr(request.state, "visitor", None)
    html = _environment.get_template(template).render(visitor=visitor, path=request.scope["path"], **context)
    return HTMLResponse(html, status)
