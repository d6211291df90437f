"""`benchmarks/disk.py` fills the disks of a whole site."""

import errno
import shutil
import tempfile

import pytest

from hotlap_client import Client, RefusedError
from tests.app.support import CODE, passed, refusal

FULL = (507, "disk_full")
LARGE = {"submission.py": CODE + b"#" * 2**21}


def test_uploads_stop_at_the_reserve_and_results_do_not(start_site, tmp_path):
    roomy = start_site(database_folder=tmp_path, reserve_mb=0)
    first = roomy.competitor().submit(key="first")
    site = start_site(database_folder=tmp_path, reserve_mb=shutil.disk_usage(tmp_path).total >> 20)
    browser, ada = site.browser("bob"), site.competitor()
    reply = ada.upload()
    assert (*refusal(reply)[:2], reply.headers["Retry-After"]) == (*FULL, "60")
    pasted = {"source": "kept = 'my work'", "source_name": "submission.py"}
    page = browser.form("/problems/add/submit", hardware="cpu", mode="test", **pasted)
    assert (page.status_code, "out of disk space" in page.text, "my work" in page.text) == (507, True, True)
    token = ada.headers["Authorization"].removeprefix("Bearer ")
    with Client(site.url, token) as client, pytest.raises(RefusedError, match="was not stored"):
        client.submit({"submission.py": CODE}, problem="add", hardware="cpu")

    assert ada.submit(key="first") == first
    site.worker().judge(passed())
    assert site.sql("SELECT status FROM submissions LEFT JOIN jobs ON submission_id = submissions.id") == [
        ("done",)
    ]


def test_a_report_that_the_database_has_no_room_for_keeps_its_lease(site):
    ada, worker = site.competitor(), site.worker()
    ada.submit()
    job = worker.claim()
    site.sql(
        "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$; "
        "CREATE TRIGGER no_room BEFORE INSERT ON evaluations EXECUTE FUNCTION no_room(); "
        "CREATE TRIGGER no_room BEFORE INSERT ON jobs EXECUTE FUNCTION no_room()"
    )
    assert (refusal(ada.upload())[:2], worker.tell("report", job, report=passed())) == (FULL, 507)
    site.sql("DROP FUNCTION no_room CASCADE")
    assert worker.tell("report", job, report=passed()) == 204
    assert site.sql("SELECT count(*) FROM submissions") == [(1,)]


@pytest.mark.parametrize("is_full_from_the_start", [False, True])
def test_no_room_for_an_uploads_temporary_file(site, monkeypatch, is_full_from_the_start):
    def full_file(**_):
        if is_full_from_the_start:
            raise FileNotFoundError(errno.ENOENT, "No usable temporary directory found in ['/tmp']")
        return open("/dev/full", "r+b")  # noqa: PTH123

    ada = site.competitor()
    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "TemporaryFile", full_file)
        assert refusal(ada.upload(LARGE))[:2] == FULL
    ada.submit(LARGE)
