"""Links in the manual, and mentions of its pages elsewhere, lead somewhere."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

CHECKOUT = Path(__file__).parents[2]
PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted(CHECKOUT.glob("docs/**/*.md"))]
MENTIONING = (
    *("app", "benchmarks", "cli", "docker", "docs", "evaluator", "migrations", "protocol"),
    *("reference_problems", "tests", "tools", "worker"),
)


def parse(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def links(page):
    inline = (child for token in parse(page) for child in token.children or ())
    return [link for token in inline if (link := token.attrs.get("href") or token.attrs.get("src"))]


def anchors(page):
    """As GitHub makes them of the headings."""
    tokens = parse(page)
    titles = (tokens[i + 1].content for i, token in enumerate(tokens) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def resolves(target, anchor):
    return target.exists() and (not anchor or anchor in anchors(target))


def broken_links(page):
    relative = (url for url in map(urlsplit, links(page)) if not url.scheme)
    return [
        url.geturl()
        for url in relative
        if not resolves(page.parent / unquote(url.path) if url.path else page, unquote(url.fragment))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_resolves(page):
    assert broken_links(page) == []


def test_broken_links_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# Run `hotlap up`, twice\n\n[a](#run-hotlap-up-twice) [b](https://example.org/x) `[c](code.md)`\n\n"
        "| [d](page.md#gone) |\n|---|\n| ![e](gone.png) |\n\n```\n# gone\n```\n"
    )
    assert broken_links(page) == ["page.md#gone", "gone.png"]


def test_the_readme_links_to_every_page():
    linked = {CHECKOUT / urlsplit(link).path for link in links(CHECKOUT / "README.md")}
    assert set(CHECKOUT.glob("docs/*.md")) - linked == set()


def test_every_page_that_another_file_mentions_exists():
    files = [*CHECKOUT.iterdir(), *(path for top in MENTIONING for path in (CHECKOUT / top).rglob("*"))]
    missing = [
        f"{path.relative_to(CHECKOUT)}: {mention[0]}"
        for path in files
        if path.is_file() and path.suffix != ".pyc"
        for mention in re.finditer(r"(?<![\w/])(docs/[\w/-]+\.md)(?:#([\w-]+))?", path.read_text("latin-1"))
        if not resolves(CHECKOUT / mention[1], mention[2])
    ]
    assert missing == []
