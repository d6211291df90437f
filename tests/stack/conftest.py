import shutil

import httpx
import pytest

from hotlap_app import admin
from hotlap_cli.services.service import free_port
from tests.browser.chromium import chromium
from tests.discord_stand_in import Discord
from tests.stack.harness import VECTORADD, Up, brief_vectoradd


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
    settings = {"HOTLAP_PUBLIC_URL": discord.site_url, "HOTLAP_SWEEP_SECONDS": 1, **discord.environment}
    with Up(folder, *options, **settings) as up:
        assert httpx.get(f"{up.url}/healthz", trust_env=False).status_code == 200
        admin.publish_problem(up.database_url, brief_vectoradd())
        yield up
