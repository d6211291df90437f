"""Rendering pages. Every value is escaped unless a filter here returns it as markup."""

from datetime import UTC, datetime
from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from hotlap_protocol.base import printable, shorten
from hotlap_protocol.units import format_seconds

_MAX_SOURCE_SHOWN = 100_000
_markdown = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])


def _statement(source: str) -> Markup:
    tokens = _markdown.parse(source)
    for token in tokens:
        # A table's alignment comes as an inline style, which the content security policy forbids.
        if style := token.attrs.pop("style", None):
            token.attrs["class"] = str(style).replace("text-align:", "align-")
        if token.tag in ("h1", "h2"):
            token.tag = "h3"
    return Markup(_markdown.renderer.render(tokens, _markdown.options, {}))


def _moment(moment: datetime) -> Markup:
    utc = moment.astimezone(UTC)
    return Markup('<time datetime="{}">{}</time>').format(
        utc.isoformat("T", "seconds"), f"{utc:%Y-%m-%d %H:%M} UTC"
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
    statement=_statement,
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
