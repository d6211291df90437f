"""Profiles, tuning and downloads, by page and by API."""

import html
import re
import tomllib

from hotlap_app import admin
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.intake import make_bundle
from hotlap_protocol.report import CaseResult, Configuration, Download, Launch, Progress, Tuning, Verdict
from tests.app.support import CODE, SOLVE, failed, passed, problem, refusal
from tests.app.web.test_pages import MARKUP, words

TUNED = {
    "submission.py": CODE,
    "hotlap.toml": b"# mine\n[tune.space]\nBLOCK = [64, 128, 4096]\nFAST = [true]\n",
}
TUNING = Tuning(
    space=3,
    search="all",
    configurations=(
        Configuration(parameters={"BLOCK": 128, "FAST": True}, score=2e-6),
        Configuration(parameters={"BLOCK": 64, "FAST": True}, score=3e-6),
        Configuration(parameters={"BLOCK": 4096, "FAST": True}, reason=f"too many threads {MARKUP}"),
    ),
)


def test_a_profile_shows_its_launches_and_serves_its_files_privately(site):
    browser, ada, gpu = site.browser("ada"), site.competitor(), site.runner()
    submission = ada.submit(hardware="H100", mode="profile")
    launches = (
        Launch(name=MARKUP, grid=(4, 2, 1), block=(256, 1, 1), registers=16, shared_bytes=2048, seconds=3e-6),
        Launch(name="Memset", kind="fill", seconds=1e-6),
    )
    texts = {"trace.json": "{}", "ptx/a.ptx": "é", '../"\n.html': MARKUP, "ptx//a.ptx": "twin"}
    gpu.judge(
        passed(
            cases=(CaseResult(name="n=8", kind="benchmark", verdict=Verdict.PASSED, launches=launches),),
            downloads=tuple(Download(name=name, size=0, text=text) for name, text in texts.items()),
        )
    )
    page = browser.get(f"/submissions/{submission}")
    assert "3.000 µs 4 \u00d7 2 \u00d7 1 256 \u00d7 1 \u00d7 1 16 2.0 KiB Memset fill 1.000 µs" in words(page)
    assert MARKUP not in page.text
    assert ("this was a profile run" in page.text, site.board(hardware="H100")["total"]) == (True, 0)

    listed = ada.state(submission)["report"]["downloads"]
    assert [(file["name"], file["size"], file["text"]) for file in listed] == [
        ("trace.json", 2, None),
        ("ptx/a.ptx", 2, None),
        ("_./__.html", len(MARKUP), None),
        ("3-ptx/a.ptx", 4, None),
    ]
    links = re.findall(r'href="([^"]+/downloads/[^"]+)"', page.text)
    for link, text in zip(links, texts.values(), strict=True):
        for reply in (browser.get(link), ada.get(f"/api/v1{link}")):
            assert reply.text == text
            assert reply.headers["Content-Disposition"].startswith("attachment; ")
            assert reply.headers["Content-Type"] in ("application/json", "text/plain; charset=utf-8")
    eve, eves_token = site.browser("eve"), site.competitor("eve")
    for link in (links[0], f"/submissions/{submission}/source.zip"):
        replies = (eve.get(link), eves_token.get(f"/api/v1{link}"), site.browser().get(link))
        assert [reply.status_code for reply in replies] == [404, 404, 303]
    for name in ("nothing", "%00"):
        assert refusal(ada.get(f"/api/v1/submissions/{submission}/downloads/{name}"))[0] == 404


def test_the_best_configuration_is_submitted_for_rank_in_one_step(site):
    browser, ada, gpu = site.browser("ada"), site.competitor(), site.runner()
    tuned = ada.submit(TUNED, hardware="H100", mode="tune")
    page, route = f"/submissions/{tuned}", f"/api/v1/submissions/{tuned}/rank-best"
    job = gpu.claim()
    gpu.tell("heartbeat", job, progress=Progress(tuning=TUNING))
    live = words(browser.get(f"{page}/run"))
    assert (
        "1 BLOCK=128 FAST=true 2.000 µs 2 BLOCK=64 FAST=true 3.000 µs BLOCK=4096 FAST=true too many" in live
    )
    assert "Submit the best" not in live
    assert refusal(ada.post(route))[:2] == (409, "nothing_tuned")

    gpu.tell("report", job, report=passed(2e-6, tuning=TUNING))
    assert site.board(hardware="H100")["total"] == 0
    assert MARKUP not in browser.get(page).text
    assert "Submit the best" not in site.organizer().get(page).text
    assert [site.competitor(name).post(route).status_code for name in ("eve", "organizer")] == [404, 403]
    assert browser.post(f"{page}/rank-best").status_code == 403

    clicks = {browser.form(page, f"{page}/rank-best", nonce="same").headers["Location"] for _ in range(2)}
    calls = {ada.post(route, headers={"Idempotency-Key": "k"}).json()["id"] for _ in range(2)}
    jobs = list(iter(gpu.claim, None))
    assert (clicks, calls) == ({f"/submissions/{jobs[0].submission_id}"}, {jobs[1].submission_id})
    for job in jobs:
        config = job.submission.contents["hotlap.toml"].decode()
        assert (job.mode, tomllib.loads(config)["parameters"]) == ("ranked", {"BLOCK": 128, "FAST": True})
        assert config.startswith("# mine")

    nothing_fits = ada.submit(TUNED, hardware="H100", mode="tune")
    gpu.judge(failed(tuning=TUNING.model_copy(update={"configurations": TUNING.configurations[2:]})))
    assert refusal(ada.post(f"/api/v1/submissions/{nothing_fits}/rank-best"))[1] == "nothing_tuned"


def test_a_submission_downloads_as_a_zip_of_the_same_bundle(site):
    browser, ada = site.browser("ada"), site.competitor()
    files = {"submission.py": CODE, "lib/mon noyau é.cubin": b"\x7fELF\0\r\n", "lib/__init__.py": b""}
    page = f"/submissions/{ada.submit(files, mode='test')}"
    for reply in (browser.get(f"{page}/source.zip"), ada.get(f"/api/v1{page}/source.zip")):
        assert reply.headers["Content-Disposition"].endswith("submission-1.zip")
        assert make_bundle([("a.zip", reply.content)]) == Bundle.of(files)
    assert "A binary file of 7 B." in words(browser.get(page))
    assert "hotlap eval path/to/add submission-1.zip --device cpu --mode test" in words(browser.get(page))
    admin.publish_problem(site.database_url, problem(), reference=True)
    assert "hotlap eval add submission-1.zip" in words(browser.get(page))


def test_the_problem_page_shows_languages_solve_and_folders_of_starters(site):
    folder = {"submission.py": CODE, "add.cu": b"// kernel"}
    starters = Bundle.of({"plain.py": CODE} | {f"two files/{name}": text for name, text in folder.items()})
    admin.publish_problem(site.database_url, problem(solve=SOLVE).model_copy(update={"starters": starters}))
    site.runner(languages=["triton"])
    site.builder(languages=["cuda", "numba"])
    browser = site.browser()
    page = browser.get("/problems/add")
    assert "H100 cuda pytorch triton cpu No worker has joined yet." in words(page)
    assert SOLVE in html.unescape(page.text)
    downloads = [
        browser.get(link).content for link in re.findall(r'href="([^"]+/starters/[^"]+)"', page.text)
    ]
    assert downloads[0] == CODE
    assert make_bundle([("a.zip", downloads[1])]) == Bundle.of(folder)
