"""What a new password does to API tokens."""

import pytest

from hotlap_app import admin
from tests.app.support import PASSWORD

NEW = "another long password"


@pytest.mark.parametrize("keep", [{}, {"keep_tokens": True}])
def test_tokens_are_revoked_unless_the_user_keeps_them(site, keep):
    browser, bob = site.browser("ada"), site.competitor("bob")
    status, first = 200 if keep else 401, site.competitor("ada")
    browser.form("/account", "/account/password", current=PASSWORD, new=NEW, **keep)
    assert first.get("/api/v1/me").status_code == status

    caller, other = site.competitor("ada"), site.competitor("ada")
    assert caller.put("/api/v1/me/password", json={"current": NEW, "new": ""}).status_code == 422
    caller.put("/api/v1/me/password", json={"current": NEW, "new": PASSWORD} | keep).raise_for_status()
    assert [one.get("/api/v1/me").status_code for one in (caller, other, bob)] == [status, status, 200]


def test_a_reset_revokes_them(site):
    ada, bob = site.competitor("ada"), site.competitor("bob")
    admin.reset_password(site.database_url, "ada")
    site.organizer_api().post("/api/v1/users/bob/reset-password").raise_for_status()
    assert [one.get("/api/v1/me").status_code for one in (ada, bob)] == [401, 401]
