from contextlib import ExitStack

import pytest
from argon2 import PasswordHasher, profiles
from sqlalchemy.orm import Session

from hotlap_app import admin
from hotlap_app.accounts import passwords
from hotlap_app.core.settings import Settings
from tests.app.support import problem, serve


@pytest.fixture(autouse=True)
def cheap_password_hashes(monkeypatch):
    monkeypatch.setattr(passwords, "_hasher", PasswordHasher.from_parameters(profiles.CHEAPEST))


@pytest.fixture
def start_site(database_url, broker_url):
    """Starts a site, with the problem `add` open. All that a test starts share one database."""
    admin.publish_problem(database_url, problem())
    defaults = {"database_url": database_url, "broker_url": broker_url, "sweep_seconds": 3600}
    with ExitStack() as sites:
        yield lambda **settings: sites.enter_context(serve(Settings(**defaults | settings)))


@pytest.fixture
def site(start_site):
    return start_site()


@pytest.fixture
def nothing_is_kept(monkeypatch):
    """Once this is called, each request finds the site as it was, since its changes are rolled back."""

    def commit(db):
        db.flush()
        db.rollback()

    return lambda: monkeypatch.setattr(Session, "commit", commit)
