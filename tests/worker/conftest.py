import pytest

from hotlap_app import admin
from tests.stack.harness import HOTLAP, Running, Up


@pytest.fixture
def start_site(tmp_path, database_url, broker_url):
    def start(*arguments, **settings):
        named = {"HOTLAP_DATABASE_URL": database_url, "HOTLAP_BROKER_URL": broker_url}
        return Up(tmp_path, "--device", "none", *arguments, **named, **settings)

    return start


@pytest.fixture
def start_worker(tmp_path, database_url, broker_url):
    def start(site, name="bench-1", role=("--device", "cpu"), **settings):
        url = site.url
        token_file = tmp_path / f"{name}.token"
        token_file.write_text(admin.create_worker_token(database_url, name) + "\n")
        command = [*HOTLAP, "worker", "--site", url, *role, "--token-file", token_file]
        settings = {"HOTLAP_BROKER_URL": broker_url, "HOTLAP_CACHE_DIR": tmp_path / "cache"} | settings
        return Running(command, tmp_path / f"{name}.log", **settings)

    return start
