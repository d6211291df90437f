"""Real servers for the tests that ask for them. Each pytest run has its own."""

import asyncio
import gc
import os
import shutil
import tempfile
import uuid
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

from hotlap_cli.system import programs

_LONG_FOLDERS = ("stack", "evaluator")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The long folders go first, each to one process, which then starts their shared fixtures once."""
    for item in items:
        folder = _top_folder(item)
        item.add_marker(pytest.mark.xdist_group(folder if folder in _LONG_FOLDERS else item.path.stem))
    items.sort(key=lambda item: _top_folder(item) not in _LONG_FOLDERS)


def _top_folder(item):
    return item.path.relative_to(Path(__file__).parent).parts[0]


def pytest_configure():
    """With a bot in the environment, a test's site would announce its records on the real Discord."""
    for name in [name for name in os.environ if name.upper().startswith("HOTLAP_DISCORD_")]:
        del os.environ[name]
    gc.set_threshold(50_000)


def pytest_collection_finish():
    """Every full collection would look at all that the tests have imported."""
    gc.freeze()


@pytest.fixture(scope="session")
def bwrap():
    return programs.bubblewrap()


@pytest.fixture(scope="session")
def services_folder():
    from hotlap_cli.services.data_folder import DataFolder

    path = Path(tempfile.mkdtemp(prefix="hotlap-tests-"))
    yield DataFolder(path)
    shutil.rmtree(path)


@pytest.fixture(scope="session")
def postgres_server(services_folder):
    from hotlap_cli.services.postgres import Postgres

    with Postgres(services_folder) as server:
        with server.connect() as connection:  # nothing here has to survive a power cut
            connection.execute("ALTER SYSTEM SET fsync = off")
            connection.execute("SELECT pg_reload_conf()")
        yield server


@pytest.fixture(scope="session")
def valkey_server(services_folder):
    from hotlap_cli.services.valkey import Valkey

    with Valkey(services_folder) as server:
        yield server


@pytest.fixture(scope="session")
def quick_sites():
    """Spares each site that a test starts in this process what the first has done, and uvicorn's naps."""
    import uvicorn.server
    from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg
    from sqlalchemy.util import LRUCache

    from hotlap_app.core import database

    options = {"compiled_cache": LRUCache(5000)}
    hurried = vars(asyncio) | {"sleep": lambda seconds: asyncio.sleep(seconds / 10)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(database, "create_engine", partial(database.create_engine, execution_options=options))
        # An engine's dialect is part of each key in that cache.
        patch.setattr(PGDialect_psycopg, "__eq__", lambda one, other: type(one) is type(other))
        patch.setattr(PGDialect_psycopg, "__hash__", lambda dialect: 0)
        patch.setattr(uvicorn.server, "asyncio", SimpleNamespace(**hurried))
        yield


@pytest.fixture(scope="session")
def migrated_template(postgres_server):
    from hotlap_app import admin

    with postgres_server.connect() as connection:
        connection.execute("CREATE DATABASE migrated")
    admin.migrate(postgres_server.url("migrated"))
    return "migrated"


@pytest.fixture
def database_url(postgres_server, request, quick_sites):
    """A database of this test's own. It is empty, unless the test starts a site: migrating is slow."""
    name = f"test_{uuid.uuid4().hex}"
    has_site = "start_site" in request.fixturenames
    template = request.getfixturevalue("migrated_template") if has_site else "template1"
    with postgres_server.connect() as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY file_copy")
    yield postgres_server.url(name)
    with postgres_server.connect() as connection:
        connection.execute(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


@pytest.fixture
def broker_url(valkey_server):
    """An empty broker."""
    import redis

    with redis.Redis.from_url(valkey_server.url) as client:
        client.flushall()
    return valkey_server.url
