import shutil

import httpx
import pytest

from tests.browser.chromium import chromium
from tests.stack.harness import VECTORADD, Up


@pytest.fixture
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def up(tmp_path_factory):
    """One site for all tests that leave it running. Each test uses names of its own."""
    folder = tmp_path_factory.mktemp("site")
    manifest = shutil.copytree(VECTORADD, folder / "mine") / "problem.yaml"
    manifest.write_text(manifest.read_text().replace("slug: vectoradd", "slug: mine").replace("Vector", "My"))
    with Up(folder, "--device", "cpu", "--problem", folder / "mine") as up:
        assert httpx.get(f"{up.url}/healthz", trust_env=False).status_code == 200
        yield up
