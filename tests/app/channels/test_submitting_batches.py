"""`hotlap submit --batch` and the client's `submit_batch`, against a real site."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from hotlap_app import admin
from hotlap_cli.main import main
from hotlap_client import Client, RefusedError, batch
from hotlap_protocol.batch.entries import read_entries
from hotlap_protocol.batch.journal import Journal
from hotlap_protocol.report import Verdict
from tests.app.competing import code
from tests.app.publishing import Organizer, checker, inspect
from tests.app.support import eventually, failed, passed


def test_a_batch_waits_out_its_quota_and_uploads_nothing_twice(site, tmp_path, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setattr(batch, "_PAUSE_SECONDS", 0.02)
    worker, olga = checker(site), Organizer(site)
    draft = olga.upload(slug="sum")
    inspect(worker)
    olga.do(f"{draft}/publish")
    admin.set_quotas(site.database_url, {"user_waiting": 2})
    token = admin.create_api_token(site.database_url, "ada")
    texts = {name: code(name)["submission.py"].decode() for name in ("fast", "wrong", "slow")} | {"empty": ""}
    lines = [{"id": name, "problem": "sum", "files": {"a.py": text}} for name, text in texts.items()]
    lines.append(lines[0] | {"id": "lost", "problem": "gone"})
    lines.append(lines[0] | {"id": "path", "problem": "level1/19_ReLU.py"})
    (file := tmp_path / "batch").write_text("\n".join(map(json.dumps, lines)))

    def stop(reason):
        assert "your quota is 2 submissions at a time" in reason
        raise KeyboardInterrupt

    with (
        Client(site.url, token) as client,
        Journal(f"{file}.journal") as journal,
        pytest.raises(KeyboardInterrupt),
    ):
        list(client.submit_batch(read_entries(file), hardware="cpu", journal=journal, on_wait=stop))

    command = [
        "submit",
        "--batch",
        str(file),
        "--hardware",
        "cpu",
        "--json",
        "--site",
        site.url,
        "--token",
        token,
    ]
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(CliRunner().invoke, main, command, catch_exceptions=False)
        for report in (passed(1e-3), failed(), passed(8e-3)):
            assert worker.tell("report", eventually(worker.claim), report=report) == 204
    results = {line["id"]: line for line in map(json.loads, running.result().stdout.splitlines())}
    assert {name: (one["verdict"], one["speedup"], one["submission"]) for name, one in results.items()} == {
        "fast": ("passed", 4, 1),
        "wrong": ("wrong_answer", None, 2),
        "slow": ("passed", 0.5, results["slow"]["submission"]),
        "empty": ("compile_error", None, None),
        "lost": ("system_error", None, None),
        "path": ("system_error", None, None),
    }
    assert "by its slug, and 'level1/19_ReLU.py' is none" in results["path"]["message"]
    assert running.result().exit_code == 2
    assert site.sql("SELECT count(*) FROM submissions") == [(3,)]

    admin.set_quotas(site.database_url, {"user_submissions": 0})
    with Client(site.url, token) as client, Journal(f"{file}.journal") as journal:
        kept = client.submit_batch(read_entries(file)[:1], hardware="cpu", journal=journal)
        assert [result.verdict for result in kept] == [Verdict.PASSED]
        with pytest.raises(RefusedError, match="Only an organizer can change that"):
            list(client.submit_batch(read_entries(file), hardware="cpu"))
