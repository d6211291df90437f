"""A real browser on a real site, whose workers report what a test tells them to."""

import pytest

from tests.app.conftest import cheap_password_hashes, site, start_site  # noqa: F401
from tests.browser.chromium import chromium


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser, site):  # noqa: F811
    """Opens a page with the cookie of one of `site.browser`'s. Any error in its console fails the test."""
    contexts, errors = [], []

    def note(message):
        is_refusal = "status of 4" in message.text and page_or_form(message.location["url"])
        if message.type == "error" and not is_refusal:
            errors.append(f"{message.location['url']}: {message.text}")

    def page_or_form(url):
        return "/static/" not in url and not any(part in url for part in ("/events", "/part", "/run"))

    def open_page(path, client=None, **options):
        contexts.append(context := browser.new_context(base_url=site.url, **options))
        cookies = client.cookies.items() if client else ()
        context.add_cookies([{"name": name, "value": value, "url": site.url} for name, value in cookies])
        context.on("console", note)
        context.on("weberror", lambda error: errors.append(str(error.error)))
        context.on("request", lambda sent: sent.url.startswith(site.url) or errors.append(sent.url))
        page = context.new_page()
        page.goto(path)
        return page

    yield open_page
    seen = list(errors)
    for context in contexts:
        context.close()
    assert seen == []
