import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text

from hotlap_app.ops.sweep import Sweeper
from hotlap_app.web.monitoring import readiness
from tests.app.support import eventually


def look(site):
    """The status, and the detail of each check that fails."""
    reply = site.api().get("/readyz")
    assert reply.json()["ready"] == (reply.status_code == 200)
    assert "127.0.0.1" not in reply.text
    return reply.status_code, {
        name: one["detail"] for name, one in reply.json()["checks"].items() if not one["ok"]
    }


@pytest.fixture
def silent_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def test_a_process_is_unready_on_another_schema(site):
    assert look(site) == (200, {})
    for revision, word in (("0001", "older"), ("9999", "newer")):
        site.sql(f"UPDATE alembic_version SET version_num = '{revision}'")
        status, failing = look(site)
        assert (status, list(failing)) == (503, ["schema"])
        assert f"{revision}, which is {word}" in failing["schema"]
    site.sql("DROP TABLE alembic_version")
    assert look(site) == (503, {"schema": "The database has not been migrated."})


def test_a_process_is_unready_without_a_database_to_write_to(start_site, database_url):
    read_only = start_site(database_url=f"{database_url}&options=-c default_transaction_read_only=on")
    assert look(read_only) == (503, {"database": "It is read-only."})
    status, failing = look(start_site(database_url=database_url.replace("/test_", "/missing_")))
    assert (status, failing["database"]) == (503, "It does not answer.")


def test_a_process_stays_ready_with_a_silent_broker(start_site, silent_port, monkeypatch):
    monkeypatch.setattr(readiness, "_BROKER_SECONDS", 0.05)
    status, failing = look(start_site(broker_url=f"redis://127.0.0.1:{silent_port}/0"))
    assert (status, list(failing)) == (200, ["broker"])


def test_a_process_stays_ready_when_its_sweep_fails(start_site, monkeypatch):
    monkeypatch.setattr(readiness, "_SLOW_SWEEP_SECONDS", 0.2)
    site = start_site(sweep_seconds=0.02)
    eventually(lambda: "last succeeded" in site.api().get("/readyz").json()["checks"]["sweep"]["detail"])
    monkeypatch.setattr(Sweeper, "_wake", lambda *_: 1 / 0)
    eventually(lambda: "sweep" in look(site)[1])
    assert look(site)[0] == 200


def test_a_process_stays_ready_with_a_full_disk(start_site, tmp_path):
    site = start_site(database_folder=tmp_path, reserve_mb=2**30)
    assert look(site) == (200, {"disk": "It is nearly full, so uploads are refused."})


def test_a_process_stays_ready_while_requests_queue_for_the_database(start_site):
    site = start_site(database_connections=1)
    with ThreadPoolExecutor() as pool, site.transaction() as db:
        db.execute(text("LOCK TABLE pauses"))
        pool.submit(site.api().get, "/api/v1/pauses")
        eventually(lambda: site.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        assert look(site) == (200, {})
