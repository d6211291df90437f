from contextlib import contextmanager

import pytest

from hotlap_app import admin
from hotlap_app.core.settings import Settings
from tests.app.support import serve
from tests.stack.harness import HOTLAP, Operated, Running, brief_vectoradd


class Site(Operated):
    def __init__(self, url, database_url):
        self.url, self.database_url = url, database_url


@pytest.fixture
def start_site(database_url, broker_url):
    """In this process, with `vectoradd` open, and no worker."""
    admin.publish_problem(database_url, brief_vectoradd())
    named = {"database_url": database_url, "broker_url": broker_url, "rest_seconds": 3600}

    @contextmanager
    def start(port=0, **settings):
        with serve(Settings(**named | settings), port) as site:
            yield Site(site.url, database_url)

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
