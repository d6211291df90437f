"""A statement as HTML: Markdown, with TeX between dollar signs as MathML. Its author cannot write markup."""

import html
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from xml.etree.ElementTree import Element

from latex2mathml.commands import FUNCTIONS
from latex2mathml.converter import convert_to_element
from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup, escape
from mdit_py_plugins.amsmath import amsmath_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin

from hotlap_app.web.common.highlighting import highlighted

_MAX_FORMULA = 10_000
_SUFFIXES = {"python": "py", "triton": "py", "cuda": "cu", "c++": "cpp"}
_RESPELLINGS = (
    (re.compile(r"(\\begin|\\end)\{(?:aligned|gathered|gather\*?)\}"), r"\1{align*}"),
    (re.compile(r"\\[lr]Vert(?![A-Za-z])"), r"\\|"),
)
"""What the library lacks, or draws badly."""
_TAGS = frozenset(
    """math menclose mfrac mi mn mo mover mpadded mphantom mroot mrow mspace msqrt mstyle msub msubsup msup
    mtable mtd mtext mtr munder munderover""".split()  # noqa: SIM905
)
_ATTRIBUTES = frozenset(
    """accent accentunder columnalign depth display displaystyle fence form height largeop linethickness
    lspace mathcolor mathsize mathvariant maxsize minsize movablelimits notation rspace scriptlevel separator
    stretchy symmetric voffset width""".split()  # noqa: SIM905
)


@lru_cache(maxsize=64)
def statement_html(source: str) -> Markup:
    tokens = _markdown.parse(source)
    for token in tokens:
        # A table's alignment comes as an inline style, which the content security policy forbids.
        if style := token.attrs.pop("style", None):
            token.attrs["class"] = str(style).replace("text-align:", "align-")
        if token.tag in ("h1", "h2"):
            token.tag = "h3"
        if token.type == "fence" and token.info.strip() == "math":
            token.type = "math_block"
    return Markup(_markdown.renderer.render(tokens, _markdown.options, {}))


def _formula(_renderer: object, tokens: Sequence[Token], index: int, *_: Any) -> str:
    tex, display = tokens[index].content.strip(), "inline" if tokens[index].type == "math_inline" else "block"
    try:
        if len(tex) <= _MAX_FORMULA:
            return _mathml(convert_to_element(_respelled(tex), display=display))
    except Exception:  # its errors share no base class, and a mistake in one formula must not cost the page
        pass
    return Markup('<code class="unread" title="This formula could not be read">{}</code>').format(tex)


def _code(_renderer: object, tokens: Sequence[Token], index: int, *_: Any) -> str:
    """It can be focused, so that the keyboard can scroll it."""
    name = tokens[index].info.strip().partition(" ")[0].lower()
    lines = highlighted(tokens[index].content, f"code.{_SUFFIXES.get(name, name)}")
    return Markup('<pre tabindex="0"><code>{}</code></pre>\n').format(Markup("\n").join(lines))


def _respelled(tex: str) -> str:
    for pattern, replacement in _RESPELLINGS:
        tex = pattern.sub(replacement, tex)
    return tex


def _mathml(element: Element) -> str:
    """The library's own writer unescapes all text, so that `\\text{<script>}` would become an element."""
    tag = element.tag if element.tag in _TAGS else "mrow"
    attributes = "".join(
        f' {name}="{escape(value)}"' for name, value in element.items() if name in _ATTRIBUTES
    )
    if tag == "mi" and f"\\{element.text}" in FUNCTIONS:  # or `n \log n` would read as one word
        attributes += ' class="function"'
    inside = "".join(map(_mathml, element))
    return f"<{tag}{attributes}>{escape(html.unescape(element.text or ''))}{inside}</{tag}>"


_markdown = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_markdown.use(
    dollarmath_plugin, allow_labels=False, allow_space=False, allow_digits=False, double_inline=True
)
_markdown.use(amsmath_plugin)
for _kind in ("math_inline", "math_inline_double", "math_block", "amsmath"):
    _markdown.add_render_rule(_kind, _formula)
for _kind in ("fence", "code_block"):
    _markdown.add_render_rule(_kind, _code)
