import html
import io
import json
import re
import zipfile

from hotlap_app import admin
from hotlap_app.core.settings import Settings
from hotlap_app.main import create_app
from hotlap_app.web.publishing import draft_pages, edit_pages, problem_pages, rejudge_pages
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.folders import problem_from_uploads
from hotlap_protocol.inspection import Inspection
from hotlap_protocol.problem import Case, Tolerance
from hotlap_protocol.report import Progress
from tests.app.publishing import SOUND, ZEROS_PASS, Organizer, checker, claim_check, files, inspect
from tests.app.support import CODE, SECRET_SIZE, eventually, passed, problem, refusal


def states(draft):
    return {check["hardware"]: check["state"] for check in draft["checks"]}


def test_a_problem_is_published_only_after_its_check_and_the_overrides(site):
    olga, ada, cpu, gpu = Organizer(site), site.competitor(), checker(site), checker(site, "H100")
    site.worker("gone", "A100")
    admin.revoke_worker(site.database_url, "gone")
    new = problem(slug="new").model_copy(update={"solutions": Bundle.of({"correct/a.py": CODE})})
    draft = olga.upload(new)
    assert olga.upload(new) == draft
    assert states(olga.get(draft)) == {"A100": "not_run", "H100": "queued", "cpu": "queued"}

    job = claim_check(cpu)
    assert (job.problem, job.measure_only) == (new, False)
    cpu.tell("heartbeat", job, progress=Progress(case="Trying zeros"))
    assert {one["hardware"]: one["note"] for one in olga.get(draft)["checks"]}["cpu"] == "Trying zeros"
    assert cpu.tell("report", job, report=passed()) == 422
    assert [cpu.tell("inspection", job, inspection=ZEROS_PASS) for _ in "12"] == [204, 204]
    assert "has not ended" in refusal(olga.ask(f"{draft}/publish"))[2]
    inspect(gpu, ZEROS_PASS)
    assert refusal(olga.ask(f"{draft}/publish"))[:2] == (409, "check_not_passed")
    assert refusal(ada.upload(slug="new"))[1] == "unknown_problem"

    assert refusal(olga.ask(f"{draft}/overrides", key="zeros_pass", reason=" "))[1] == "reason_needed"
    assert "It has: zeros_pass" in refusal(olga.ask(f"{draft}/overrides", key="other", reason="Fine"))[2]
    assert olga.do(f"{draft}/overrides", key="zeros_pass", reason="Sparse")["obstacle"] is None
    assert [olga.do(f"{draft}/publish")["version"] for _ in "12"] == [1, 1]
    assert site.sql("SELECT action, reason FROM audit_events WHERE actor_id IS NOT NULL ORDER BY id") == [
        ("problem.draft", ""),
        ("problem.override", "Sparse"),
        ("problem.publish", ""),
    ]

    ada.submit(slug="new")
    assert cpu.claim().problem.solutions.files == ()
    shown = ada.get("/api/v1/problems/new")
    assert SECRET_SIZE not in shown.text
    assert shown.json()["reference_scores"] == {"A100": None, "H100": 4e-3, "cpu": 4e-3}
    folder = olga.api.get("/api/v1/problems/new/folder.zip").content
    assert "new/solutions/correct/a.py" in zipfile.ZipFile(io.BytesIO(folder)).namelist()
    assert problem_from_uploads([("download.zip", folder)]) == new


def test_a_check_has_the_leases_and_tries_of_a_job(start_site):
    site = start_site(sweep_seconds=0.05, max_attempts=2)
    olga = Organizer(site)
    draft = olga.upload(slug="new")
    assert "No worker has checked it" in refusal(olga.ask(f"{draft}/publish"))[2]
    worker = checker(site)
    lost = eventually(lambda: claim_check(worker))
    site.sql("UPDATE jobs SET lease_expires_at = now()")
    second = eventually(lambda: claim_check(worker))
    assert worker.tell("inspection", lost, inspection=SOUND) == 409
    worker.tell("inspection", second, inspection=Inspection(fault="The GPU fell off."))
    assert "The GPU fell off." in olga.get(draft)["findings"][0]["messages"]["cpu"]
    assert (
        "No worker has checked"
        in olga.do(f"{draft}/overrides", key="unfinished:cpu", reason="Eh")["obstacle"]
    )
    olga.do(f"{draft}/check")
    inspect(worker)
    assert olga.do(f"{draft}/publish", hidden=True)["findings"] == []

    assert [each["slug"] for each in site.api().get("/api/v1/problems").json()] == ["add"]
    for path in ("/api/v1/problems/new", "/api/v1/problems/new/starters/départ 1.py", "/problems/new"):
        assert site.competitor().get(path).status_code == 404
    olga.api.put("/api/v1/problems/new/hidden", json={"hidden": False}).raise_for_status()
    assert site.api().get("/api/v1/problems/new/starters/départ 1.py").content == CODE


def test_an_edit_that_judges_alike_keeps_the_boards(site):
    olga, worker = Organizer(site), checker(site)
    site.competitor().submit()
    worker.judge(passed())
    superseded = olga.upload(tolerance=Tolerance(atol=1))
    interrupted = claim_check(worker)
    draft = olga.upload(unit="op", benchmarks=(Case(params={"n": 4096}, operations=8),))
    assert worker.tell("heartbeat", interrupted) == 409
    assert refusal(olga.ask(f"{superseded}/publish"))[2] == "Draft 1 has been replaced."
    inspect(worker)
    assert olga.get(draft)["effect"] == "keeps_boards"

    reworded = olga.do(f"{draft}/edits", files={"statement.md": "Other words."})
    assert (states(reworded)["cpu"], claim_check(worker)) == ("checked", None)
    olga.do(f"/drafts/{reworded['id']}/publish")
    assert (site.board()["version"], site.board()["total"]) == (2, 1)


def test_the_operator_keeps_the_boards_where_only_solutions_come(site):
    site.competitor().submit()
    site.worker().judge(passed())
    solved = problem().model_copy(update={"solutions": Bundle.of({"correct/a.py": CODE})})
    assert admin.publish_problem(site.database_url, solved) == 2
    assert site.board()["total"] == 1


def test_a_manifest_keeps_its_comments_and_formulas(site):
    olga, typed = Organizer(site), "# Café\nbytes: 4 * n\nbenchmarks:\n  - {n: 2**10}\n"
    sent = {
        "My sum/problem.yml": typed.replace("\n", "\r\n").encode("utf-16"),
        "My sum/reference.py": b"x = 1",
    }
    olga.api.post("/api/v1/drafts", files=[("files", file) for file in sent.items()]).raise_for_status()
    folder = zipfile.ZipFile(io.BytesIO(olga.api.get("/api/v1/drafts/1/folder.zip").content))
    assert folder.read("my-sum/problem.yaml").decode() == f'slug: "my-sum"\ntitle: "My sum"\n{typed}'


def test_bad_files_are_refused_with_their_cause(site):
    olga = Organizer(site)
    for edits, cause in [
        ({"problem.yaml": "tolerence: 1"}, "tolerence"),
        ({"problem.yaml": "a: [\ud83d"}, "problem.yaml"),
        ({"reference.py": None}, "has no reference.py"),
        ({"notes.txt": "Mine"}, "'notes.txt' has no place"),
        ({"../up.py": ""}, "not a path inside"),
        ({"a\0.py": ""}, "control character"),
        ({"reference.py/a.py": ""}, "used twice"),
    ]:
        body = json.dumps({"files": edits})
        reply = olga.api.post(
            "/api/v1/problems/add/edits", content=body, headers={"Content-Type": "application/json"}
        )
        assert (reply.status_code, cause in reply.text) == (422, True), reply.text
    assert (
        "has no problem.yaml" in refusal(olga.api.post("/api/v1/drafts", files={"files": ("a.py", b"")}))[2]
    )
    assert refusal(olga.api.post("/api/v1/drafts"))[0] == 422
    assert refusal(olga.api.get(f"/api/v1/drafts/{2**70}"))[1] == "unknown_draft"
    assert olga.get("/drafts") == []


def test_only_organizers_publish(site):
    ada, browser = site.competitor(), site.browser("bob")
    routes = create_app(Settings(database_url=site.database_url, broker_url="memory://")).openapi()["paths"]
    guarded = [
        (method, re.sub(r"\{\w+_id\}", "1", path).replace("{slug}", "add"))
        for path, methods in routes.items()
        for method, route in methods.items()
        if route["tags"][0] in ("publishing", "rejudges")
    ]
    assert len(guarded) > 15
    for method, path in guarded:
        assert [client.request(method, path).status_code for client in (site.api(), ada)] == [401, 403], path
    token = re.search(r'name="csrf_token" value="(\w+)"', browser.get("/account").text)[1]
    for module in (draft_pages, edit_pages, problem_pages, rejudge_pages):
        for route in module.router.routes:
            path = re.sub(r"\{\w+_id\}", "1", route.path).replace("{slug}", "add")
            assert browser.request(*route.methods, path, data={"csrf_token": token}).status_code == 403, path


def test_the_pages_take_a_problem_from_upload_through_an_edit_to_publishing(site):
    browser, worker = site.organizer(), checker(site)
    data = Bundle.of({"reference.py": b"\n\nx = '</textarea>'\n", "data/table.bin": b"\0\xff\r\n"})
    new = problem(slug="new").model_copy(update={"code": data})
    assert "has no problem.yaml" in browser.form("/organize/problems", files={"files": ("a.py", b"")}).text
    page = browser.form("/organize/problems", files=files(new)).headers["location"]
    assert f'data-follow="{page}/run"' in browser.get(page).text
    inspect(worker, ZEROS_PASS)
    shown = browser.get(f"{page}/run").text
    for text in (
        "&lt;b&gt;Zeros&lt;/b&gt; pass.",
        "Zeros fail.",
        "solve.cu needs a GPU.",
        "4.000 ms",
        "Refused",
    ):
        assert text in shown
    assert browser.form(page, f"{page}/publish").status_code == 409

    fields = re.findall(
        r'name="path" value="(.*?)">\s*<textarea.*?>\n(.*?)</textarea>',
        browser.get(f"{page}/edit").text,
        re.S,
    )
    paths, texts = ([html.unescape(field[side]).replace("\n", "\r\n") for field in fields] for side in (0, 1))
    broken = browser.form(f"{page}/edit", path=paths, text=["my: [typing", *texts[1:]])
    assert (broken.status_code, "my: [typing</textarea>" in broken.text) == (422, True)
    assert browser.form(f"{page}/edit", path=paths, text=texts).headers["location"] == page
    texts[0] = texts[0].replace("1.0e-06", "1e-7")
    page = browser.form(f"{page}/edit", path=paths, text=texts, remove="starters/départ 1.py").headers[
        "location"
    ]
    checked = inspect(worker, ZEROS_PASS).problem
    assert (checked.manifest.tolerance.atol, checked.code, checked.starters.files) == (1e-7, data, ())

    assert browser.form(page, f"{page}/override", key="zeros_pass", reason="Sparse").status_code == 303
    done = browser.form(page, f"{page}/publish", hidden="true").headers["location"]
    assert "Hidden" in browser.get("/organize/problems").text
    assert "Sparse" in browser.get(done).text
    assert browser.form(done, f"{done}/hidden", hidden="false").status_code == 303
    assert "1e-07" in site.browser().get("/problems/new").text


def test_references_are_measured_when_idle_and_give_way(start_site):
    site = start_site(sweep_seconds=0.05, rest_seconds=0)
    ada, worker = site.competitor(), checker(site)
    for gives_way in [True] * 5 + [False]:
        job = eventually(lambda: claim_check(worker))
        assert (job.measure_only, job.gives_way, worker.tell("heartbeat", job)) == (True, gives_way, 204)
        ada.submit()
        assert worker.tell("heartbeat", job) == (409 if gives_way else 204)
        if gives_way:
            worker.judge(passed())
    worker.tell("inspection", job, inspection=SOUND)
    late = checker(site, "H100")
    late.tell("inspection", eventually(lambda: claim_check(late)), inspection=SOUND)
    assert ada.get("/api/v1/problems/add").json()["reference_scores"] == {"H100": 4e-3, "cpu": 4e-3}
    worker.judge(passed())
    assert (claim_check(worker), claim_check(late)) == (None, None)
