from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy.exc import IntegrityError

from hotlap_app import admin
from hotlap_app.core.errors import HotlapError
from hotlap_app.core.settings import Settings
from tests.app.support import PASSWORD, passed, problem, refusal, serve


def test_the_site_is_unhealthy_until_migrated(database_url, broker_url):
    with serve(Settings(database_url=database_url, broker_url=broker_url)) as site:
        assert refusal(site.api().get("/healthz"))[:2] == (503, "unavailable")
        with pytest.raises(HotlapError, match="not been migrated"):
            admin.create_api_token(database_url, "ada")
        admin.migrate(database_url)
        assert site.api().get("/healthz").status_code == 200


def test_a_missing_database_is_reported_as_such(database_url, broker_url):
    missing = database_url.replace("/test_", "/missing_")
    with pytest.raises(HotlapError, match="Cannot use the database"):
        admin.migrate(missing)
    with serve(Settings(database_url=missing, broker_url=broker_url)) as site:
        assert refusal(site.api("token").upload())[:2] == (503, "unavailable")
        assert site.browser().get("/").status_code == 503


def test_only_a_change_makes_a_new_version(site):
    assert [site.publish(), site.publish("New."), site.publish("New."), site.publish()] == [1, 2, 2, 3]
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: site.publish(slug="other"), range(4))) == {1}


def test_history_cannot_be_rewritten(site):
    site.competitor().submit()
    site.worker().judge(passed())
    for change in (
        "evaluations SET score = 1e-9",
        "problem_versions SET number = 9",
        "bundle_files SET path = 'x'",
    ):
        with pytest.raises(IntegrityError, match="immutable"):
            site.sql(f"UPDATE {change}")


def test_one_first_organizer_is_made_and_no_competitor_is_promoted(site):
    site.browser("Organizer")
    with ThreadPoolExecutor(3) as pool:
        [(name, password)] = filter(None, pool.map(admin.ensure_first_organizer, [site.database_url] * 3))
    assert site.sql("SELECT name FROM users WHERE role = 'organizer'") == [("organizer-2",)]
    assert site.browser().form("/signin", name=name, password=password).status_code == 303


def test_a_reset_replaces_the_password_and_signs_out(site):
    browser = site.browser("ada")
    password = admin.reset_password(site.database_url, "ADA")
    assert browser.get("/account").status_code == 303
    assert browser.form("/signin", name="ada", password=PASSWORD).status_code == 401
    assert browser.form("/signin", name="ada", password=password).status_code == 303


def test_bad_input_is_named(site):
    for call, name, cause in [
        (admin.create_api_token, "a\0b", "cannot be a name"),
        (admin.create_worker_token, "", "cannot be a worker's name"),
        (admin.revoke_worker, "gone\0", "no worker named"),
        (admin.reset_password, "nobody", "no user named 'nobody'"),
    ]:
        with pytest.raises(HotlapError, match=cause):
            call(site.database_url, name)
    with pytest.raises(HotlapError, match="postgresql://"):
        admin.publish_problem("sqlite:///hotlap.db", problem())
