import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@contextmanager
def chromium():
    """The Chromium that HOTLAP_CHROMIUM names, or one on PATH, or the one that Playwright installed."""
    on_path = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    path = os.environ.get("HOTLAP_CHROMIUM") or next(on_path, None)
    with sync_playwright() as playwright:
        if path is None and not Path(playwright.chromium.executable_path).exists() and "CI" not in os.environ:
            pytest.skip("no Chromium: install one, or set HOTLAP_CHROMIUM to its path")
        browser = playwright.chromium.launch(executable_path=path, args=_QUIET)
        yield browser
        browser.close()
