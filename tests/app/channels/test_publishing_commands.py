"""The operator's and the organizer's commands that publish, against a real site."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from hotlap_app import admin
from hotlap_app.models.problems import PublishOrder
from hotlap_app.workflows.publishing.folders import UploadedFolder
from hotlap_cli.main import main
from hotlap_cli.operate import admin as admin_commands
from hotlap_protocol.folders import problem_files
from hotlap_protocol.problem import Tolerance
from tests.app.competing import Cup, hours
from tests.app.publishing import SOUND, ZEROS_PASS, Organizer, checker, claim_check, inspect
from tests.app.support import eventually, passed, problem, refusal


@pytest.fixture
def hotlap(site, monkeypatch):
    site.organizer_api("olga")
    monkeypatch.setattr(admin_commands, "_POLL_SECONDS", 0.01)
    environment = {
        "HOTLAP_SITE_URL": site.url,
        "HOTLAP_TOKEN": admin.create_api_token(site.database_url, "olga"),
        "HOTLAP_DATABASE_URL": site.database_url,
        "NO_PROXY": "*",
    }

    def run(line, *more, exits=0, check=None):
        """`check` is a worker, and what it finds."""
        with ThreadPoolExecutor(1) as pool:
            call = pool.submit(CliRunner().invoke, main, [*line.split(), *map(str, more)], env=environment)
            if check:
                check[0].tell("inspection", eventually(lambda: claim_check(check[0])), inspection=check[1])
        assert call.result().exit_code == exits, call.result().output
        return call.result().output

    return run


@pytest.fixture
def folder(tmp_path):
    def write(*statement, **manifest):
        for path, content in problem_files(problem(*statement, **manifest)).contents.items():
            (tmp_path / path).parent.mkdir(exist_ok=True)
            (tmp_path / path).write_bytes(content)
        return tmp_path

    return write


def test_add_problem_goes_through_the_check_and_its_overrides(site, hotlap, folder):
    loose, worker = folder(slug="loose", tolerance=Tolerance(atol=1000)), checker(site)
    assert "refused     zeros_pass" in hotlap("admin add-problem", loose, exits=1, check=(worker, ZEROS_PASS))
    assert site.api().get("/api/v1/problems/loose").status_code == 404
    said = hotlap("admin add-problem --override zeros_pass=Sparse --hidden", loose)
    assert "Version 1 of loose is published.\nOnly organizers see loose" in said
    (finding,) = Organizer(site).get("/problems/loose/history")["review"]["findings"]
    assert (finding["override"]["author"], finding["override"]["reason"]) == ("the operator", "Sparse")
    assert "loose is unchanged. Everyone sees loose." in hotlap("admin add-problem --shown", loose)


def test_add_problem_has_the_limits_of_an_upload(hotlap, folder):
    (large := folder(slug="large") / "data").mkdir()
    for number in range(600):
        (large / f"{number}.bin").write_bytes(b"")
    assert "files" in hotlap("admin add-problem", large.parent, exits=2)


def test_add_problem_keeps_the_boards_or_rejudges(site, hotlap, folder):
    worker = checker(site)
    site.competitor().submit()
    worker.judge(passed())
    hotlap("admin add-problem", folder("A typo is mended."), check=(worker, SOUND))
    assert (site.board()["version"], site.board()["total"]) == (2, 1)
    tighter = folder(tolerance=Tolerance(atol=1e-9))
    assert "once its rejudge is applied" in hotlap("admin add-problem", tighter, check=(worker, SOUND))
    assert (site.board()["version"], site.board()["total"]) == (2, 1)


def test_with_no_worker_a_new_problem_can_be_read_and_an_edit_waits(site, hotlap, folder):
    assert "takes no submissions until" in hotlap("admin add-problem", folder(slug="new"))
    assert "add is published once a worker" in hotlap("admin add-problem", folder("Mended."))
    assert [site.api().get(f"/api/v1/problems/{slug}").json()["version"] for slug in ("add", "new")] == [1, 1]
    assert Organizer(site).get("/problems/new/history")["unchecked"]


def test_the_site_publishes_what_waited_once_it_has_passed(start_site, site, hotlap, folder):
    for slug in ("loose", "sound"):
        hotlap("admin add-problem", folder(slug=slug))
    ada, worker, sweeping = site.competitor(), checker(site), start_site(sweep_seconds=0.05)
    assert refusal(ada.upload(slug="sound"))[:2] == (409, "not_checked")
    for _ in range(2):
        job = eventually(lambda: claim_check(worker))
        worker.tell(
            "inspection", job, inspection=SOUND if job.problem.manifest.slug == "sound" else ZEROS_PASS
        )
    eventually(lambda: not sweeping.sql("SELECT is_unchecked FROM problems WHERE slug = 'sound'")[0][0])
    assert [ada.upload(slug=slug).status_code for slug in ("loose", "sound")] == [409, 202]


def test_a_restart_undoes_nothing_that_was_done_on_the_site(site):
    olga, worker = Organizer(site), checker(site)

    def start(*statement, **order):
        sent = UploadedFolder(problem(*statement), "")
        return admin.offer_problem(site.database_url, sent, PublishOrder(**order), at_start=True)

    assert (start().draft, claim_check(worker)) == (None, None)
    draft = olga.upload(statement="Edited on the site.")
    inspect(worker)
    olga.do(f"{draft}/publish")
    assert "stays as it is on the site" in start().note
    assert "olga published version 2" in start("Changed on disk.").note
    assert start("Changed on disk.", confirm=True).draft.version == 3


def test_the_commands_say_who_sees_a_problem_and_ask_first(site, hotlap, folder, tmp_path_factory):
    assert hotlap("problem hide add") == (
        "Before: Everyone sees add.\nNow: Only organizers see add, since it is hidden.\n"
    )
    hotlap("problem hide add --undo")
    cup = Cup(site, opens=hours(1), problems=["add", "row_norm"])
    assert "until the competition The Cup (cup) opens it" in hotlap("problem hide add --undo")
    asked = hotlap("problem publish", folder(slug="row-norm"), exits=1, check=(cup.worker, SOUND))
    assert ("awaits row_norm" in asked, asked.endswith("To go on, add --yes.\n")) == (True, True)
    assert hotlap("problem draft publish 1 --yes").endswith("Everyone sees row-norm.\n")
    assert "add --yes" in hotlap("competition code cup open", exits=1)

    file = tmp_path_factory.mktemp("file") / "cup.yaml"
    file.write_text(hotlap("competition show cup --yaml").replace("slug: add", "slug: row-norm"))
    assert "Now: Everyone sees add." in hotlap("competition update", file)
    assert "Now: Everyone sees row-norm." in hotlap("competition delete cup")


def test_publishing_a_draft_that_is_out_of_date_carries_its_edit_over(site, hotlap):
    olga, worker = Organizer(site), checker(site)
    olga.upload(statement="Mended.")
    inspect(worker)
    site.publish(tolerance=Tolerance(atol=1e-9))
    assert "It is out of date" in hotlap("problem draft publish 1", check=(worker, SOUND))
    shown = olga.get("/problems/add")
    assert (shown["statement"], shown["manifest"]["tolerance"]["atol"]) == ("Mended.", 1e-9)
