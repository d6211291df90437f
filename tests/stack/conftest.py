import os
import shutil
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import sync_playwright

from tests.stack.harness import VECTORADD, Up

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@pytest.fixture
def browser():
    """The Chromium that HOTLAP_CHROMIUM names, or one on PATH, or the one that Playwright installed."""
    on_path = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    path = os.environ.get("HOTLAP_CHROMIUM") or next(on_path, None)
    with sync_playwright() as playwright:
        if path is None and not Path(playwright.chromium.executable_path).exists() and "CI" not in os.environ:
            pytest.skip("no Chromium: install one, or set HOTLAP_CHROMIUM to its path")
        browser = playwright.chromium.launch(executable_path=path, args=_QUIET)
        yield browser
        browser.close()


@pytest.fixture(scope="package")
def up(tmp_path_factory):
    """One site for all tests that leave it running. Each test uses names of its own."""
    folder = tmp_path_factory.mktemp("site")
    manifest = shutil.copytree(VECTORADD, folder / "mine") / "problem.yaml"
    manifest.write_text(manifest.read_text().replace("slug: vectoradd", "slug: mine").replace("Vector", "My"))
    with Up(folder, "--device", "cpu", "--problem", folder / "mine") as up:
        assert httpx.get(f"{up.url}/healthz", trust_env=False).status_code == 200
        yield up
