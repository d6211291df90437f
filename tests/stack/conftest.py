import shutil

import httpx
import pytest

from hotlap_cli.services.service import free_port
from tests.browser.chromium import chromium
from tests.discord_stand_in import Discord
from tests.stack.harness import VECTORADD, Up


@pytest.fixture
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def discord():
    with Discord() as discord:
        yield discord
    assert not discord.faults


@pytest.fixture(scope="package")
def up(tmp_path_factory, discord):
    """One site for all tests that leave it running. Each test uses names of its own."""
    folder = tmp_path_factory.mktemp("site")
    manifest = shutil.copytree(VECTORADD, folder / "mine") / "problem.yaml"
    manifest.write_text(manifest.read_text().replace("slug: vectoradd", "slug: mine").replace("Vector", "My"))
    port = free_port()
    discord.site_url = f"http://127.0.0.1:{port}"
    options = ("--device", "cpu", "--problem", folder / "mine", "--port", port)
    with Up(folder, *options, HOTLAP_PUBLIC_URL=discord.site_url, **discord.environment) as up:
        assert httpx.get(f"{up.url}/healthz", trust_env=False).status_code == 200
        yield up
