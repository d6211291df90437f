"""A problem's large data files, from the organizer's folder to a worker, a kit and a backup."""

import hashlib
import io
import json
import os
import zipfile
from contextlib import closing
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from hotlap_app import admin
from hotlap_app.models.problems import ProblemVersion
from hotlap_app.problems import content
from hotlap_cli.compete.local_problem import find_problem
from hotlap_cli.main import main
from hotlap_cli.operate import publishing
from hotlap_cli.organize.problem.sending import send
from hotlap_client.json_client import JsonClient
from hotlap_evaluator.host.data_cache import DataCache
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.data_files import PIECE_BYTES, DataFile
from hotlap_protocol.folders import ProblemError, problem_files, read_folder
from hotlap_protocol.folders.sources import read_archive
from hotlap_protocol.job import WORKER_API
from hotlap_protocol.problem import Case
from hotlap_worker.site import Site
from hotlap_worker.slot import Slot
from tests.app.ops.test_backups import empty_url, everything, run, signals_stay_pytests  # noqa: F401
from tests.app.ops.test_retention import tidy_up
from tests.app.publishing import Organizer, checker, claim_check, files, inspect
from tests.app.support import passed, problem

DATA = {"data/weights.bin": os.urandom(2 * PIECE_BYTES + 5), "data/empty": b"", "data/last.bin": b"secret"}
SMALL = problem(public=True, secret=(Case(params={"file": "last.bin"}),))


@pytest.fixture
def folder(tmp_path):
    for path, data in (problem_files(SMALL).contents | DATA).items():
        (tmp_path / "add" / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "add" / path).write_bytes(data)
    return tmp_path / "add"


def token(client):
    return client.headers["Authorization"].split()[1]


def hotlap(site, client, *arguments):
    return CliRunner().invoke(main, [*map(str, arguments), "--site", site.url, "--token", token(client)])


def begin(organizer, file):
    return organizer.api.post("/api/v1/data", json=file)


def refusal(reply):
    return reply.status_code, reply.json()["error"]["code"]


def stored(site):
    return sorted(size for (size,) in site.sql("SELECT size FROM data_files"))


def test_from_a_folder_to_a_worker_a_kit_and_a_backup(site, folder, tmp_path, monkeypatch, empty_url):  # noqa: F811
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    olga, worker, ada = Organizer(site), checker(site), site.competitor()
    with JsonClient(site.url, token(olga.api)) as client:
        draft = f"/drafts/{send(client, str(folder), None)}"
        check = inspect(worker)
        assert (check.problem.digest, len(check.model_dump_json()) < 2000) == (
            read_folder(folder).digest,
            True,
        )
        olga.do(f"{draft}/publish")
        monkeypatch.setattr(DataFile, "read_piece", None)
        assert olga.get(f"/drafts/{send(client, str(folder), None)}")["effect"] == "unchanged"

    cache, seen, fetched = DataCache(tmp_path / "cache"), [], []

    def evaluate(judged, *_, **__):
        seen.append({file.path: (cache.shown_folder() / file.digest).read_bytes() for file in judged.data})
        return passed()

    evaluator = SimpleNamespace(
        device=SimpleNamespace(kind="cpu"), data=cache, evaluate=evaluate, wait_until_ready=list
    )
    ada.submit(), site.competitor("bob").submit()
    with closing(Site(site.url, token(worker))) as connection:
        fetch = connection.data_piece
        connection.data_piece = lambda *piece: fetched.append(piece) or fetch(*piece)
        Slot(connection, evaluator).drain()
    assert (seen == [DATA, DATA], len(fetched), len(site.board()["entries"])) == (True, 4, 2)

    assert hotlap(site, olga.api, "problem", "download", "add", tmp_path / "new/copy").exit_code == 0
    assert read_folder(tmp_path / "new/copy").digest == check.problem.digest
    assert hotlap(site, ada, "init", "add", "--kit-only").exit_code == 0
    assert [file.digest for file in find_problem("add").data] == [
        file.digest for file in check.problem.data if "last" not in file.path
    ]
    (kit := tmp_path / "kit.zip").write_bytes(site.browser().get("/problems/add/kit.zip").content)
    assert zipfile.ZipFile(io.BytesIO(kit.read_bytes())).read("data/weights.bin") == DATA["data/weights.bin"]
    with pytest.raises(ProblemError, match="Unpack it, and name the folder"):
        read_archive(kit)

    assert run("backup", tmp_path / "site.zip", site.database_url).exit_code == 0
    assert run("restore", tmp_path / "site.zip", empty_url).exit_code == 0
    assert everything(empty_url)["data_pieces"] == everything(site.database_url)["data_pieces"]


def test_edits_keep_the_data_and_what_nothing_names_is_forgotten(site, folder):
    olga = Organizer(site)
    inline = SMALL.model_copy(update={"code": Bundle.of(SMALL.code.contents | DATA)})
    admin.publish_problem(site.database_url, inline)
    admin.publish_problem(site.database_url, read_folder(folder))
    assert [one["boards_of"] for one in olga.get("/problems/add/history")["versions"]] == [2, 2, 1]
    assert "Remove data/weights.bin" in site.organizer_browser().get("/organize/problems/add/edit").text
    assert olga.do("/problems/add/edits", files={"statement.md": "New."})["effect"] == "keeps_boards"
    draft = olga.do("/problems/add/edits", files={"data/last.bin": None})
    assert draft["effect"] == "empty_boards"
    admin.publish_problem(site.database_url, read_folder(folder).model_copy(update={"statement": "Newer."}))
    carried = olga.do(f"/drafts/{draft['id']}/carry-over")
    archive = zipfile.ZipFile(io.BytesIO(olga.api.get(f"/api/v1/drafts/{carried['id']}/folder.zip").content))
    assert [name for name in archive.namelist() if "data/" in name] == [
        "add/data/empty",
        "add/data/weights.bin",
    ]

    begin(olga, {"path": "data/abandoned", "digest": "0" * 64, "size": 7})
    assert not tidy_up(site)
    site.sql("UPDATE data_files SET used_at = now() - interval '25 hours' RETURNING id")
    assert (tidy_up(site), tidy_up(site), stored(site)) == (True, False, sorted(map(len, DATA.values())))
    with site.transaction() as db:
        assert content.load(db, db.get(ProblemVersion, 2)) == inline


def test_only_whole_files_count_and_only_their_jobs_get_them(site):
    olga, good = Organizer(site), b"content"
    file = {"path": "data/a", "digest": hashlib.sha256(good).hexdigest(), "size": len(good)}
    address = f"/data/{file['digest']}"

    def put(piece, number=0):
        headers = {"Content-Type": "application/octet-stream"}
        return olga.api.put(f"/api/v1{address}/{number}", content=piece, headers=headers)

    def draft(**changes):
        return olga.api.post(
            "/api/v1/drafts", files=files(SMALL), data={"data": json.dumps([file | changes])}
        )

    assert refusal(put(good)) == (404, "unknown_data")
    begin(olga, file | {"size": 1})
    assert begin(olga, file).json() == {"missing": [0], "is_verified": False}
    assert refusal(olga.ask(f"{address}/verify")) == refusal(draft()) == (409, "data_incomplete")
    assert [put(b"short").status_code, put(good, 1).status_code, put(b"damaged").status_code] == [
        422,
        422,
        204,
    ]
    assert (refusal(olga.ask(f"{address}/verify")), stored(site)) == ((422, "data_damaged"), [])
    begin(olga, file)
    assert (
        put(good).status_code
        == olga.ask(f"{address}/verify").status_code
        == put(b"another").status_code
        == 204
    )
    assert begin(olga, file | {"size": 1}).status_code == 422
    for path in ("reference.py", "data/../../a", "data/"):
        assert refusal(draft(path=path)) == (422, "invalid_problem")

    worker = checker(site)
    site.publish(slug="other")
    site.competitor().submit(slug="other")
    other = worker.claim()
    assert worker.get(f"{WORKER_API}/jobs/{other.id}{address}/0?attempt=1").status_code == 404
    worker.tell("report", other, report=passed())
    assert draft().status_code == 201
    check = worker.post(f"{WORKER_API}/claim").json()
    piece = f"{WORKER_API}/jobs/{check['id']}{address}/0?attempt=1"
    assert (worker.get(piece).content, site.worker("another").get(piece).status_code) == (good, 409)


def test_the_operator_sends_data_straight_to_the_database(site, folder):
    worker = checker(site)
    admin.offer_problem(site.database_url, publishing.read(str(folder), "other", "PATH"), None)
    check = claim_check(worker)
    address = f"{WORKER_API}/jobs/{check.id}/data/{check.problem.data[-1].digest}/2?attempt=1"
    assert worker.get(address).content == DATA["data/weights.bin"][-5:]


def test_too_much_data_is_refused_before_it_is_read(site, folder, monkeypatch):
    olga = Organizer(site)
    os.truncate(folder / "data/weights.bin", 2 << 30)
    monkeypatch.setattr(DataFile, "of", None)
    told = "it takes 2,049 MiB, and the site's limit is 2,048 MiB"
    result = hotlap(site, olga.api, "problem", "publish", folder)
    assert (result.exit_code, told in result.stderr) == (2, True), result.output
    with pytest.raises(Exception, match=told):
        publishing.read(str(folder), None, "PATH")
    file = {"path": "data/a", "digest": "0" * 64, "size": 2 << 30}
    assert told in begin(olga, file | {"size": 1 + (2 << 30)}).text
    both = json.dumps([file, file | {"path": "data/b", "size": 1}])
    assert told in olga.api.post("/api/v1/drafts", files=files(SMALL), data={"data": both}).text
    assert stored(site) == []


def test_large_data_that_submissions_would_get_is_refused_with_that_reason(site, folder):
    (folder / "problem.yaml").write_text("interface: kernelbench\nbenchmarks: [{}]")
    (folder / "reference.py").write_text(
        "class Model: ...\ndef get_inputs(): ...\ndef get_init_inputs(): ..."
    )
    (folder / "data/weights.bin").write_bytes(os.urandom(5 << 20))
    result = hotlap(site, Organizer(site).api, "problem", "publish", folder)
    assert (result.exit_code, "whose submissions get all of" in result.stderr) == (2, True), result.output
