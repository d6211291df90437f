"""One `hotlap up`, used through the browser, the API and `hotlap admin`."""

import contextlib

import httpx
import psutil
import pytest

from tests.stack.browser_flow import compete, sign_in, tune_a_folder
from tests.stack.competition_flow import run_a_competition
from tests.stack.harness import (
    CPP,
    RIGHT,
    WRONG,
    Competitor,
    assert_all_end,
    eventually,
    hotlap,
    slow_solution,
)


def test_a_competitor_in_the_browser(up, browser):
    compete(browser, up.url)


def test_a_folder_is_tuned_and_its_best_ranked_in_the_browser(up, browser, tmp_path):
    tune_a_folder(browser, up.url, tmp_path)


def test_the_first_organizer_signs_in_as_printed(up, browser):
    name, password = up.wait_for(r"sign in as (\S+) with the password (\S+)").groups()
    assert sign_in(browser, up.url, name, password)
    new_password = up.admin("reset-password", name)
    assert not sign_in(browser, up.url, name, password)
    assert sign_in(browser, up.url, name, new_password)


def test_an_organizer_runs_a_competition_as_the_guide_says(up, browser, tmp_path):
    assert hotlap("problem", "new", tmp_path / "row-sums").returncode == 0
    run_a_competition(browser, up.url, up.admin("reset-password", "organizer"), tmp_path / "row-sums")


def test_a_competitor_with_the_api(up):
    ada, bob = Competitor(up.url, up.admin("token", "ada")), up.user("bob")
    right = ada.submit(RIGHT.read_text(), problem="mine")
    wrong = bob.submit(WRONG.read_text(), problem="mine")
    report = ada.report(right)
    assert report["verdict"] == "passed"
    assert bob.report(wrong)["verdict"] == "wrong_answer"
    assert [(e["rank"], e["name"], e["score"], e["submission_id"]) for e in ada.board("mine")] == [
        (1, "ada", report["score"], right)
    ]


def test_cpp_goes_through_the_builder_and_the_worker_to_the_board(up):
    cy = up.user("cy")
    source = f'#warning "from the compiler"\n{CPP}'
    first = cy.submit({"Add Vectors.CPP": source.replace("\n", "\r\n").encode("utf-16")})
    report = cy.report(first)
    assert (report["verdict"], report["languages"]) == ("passed", ["c++"])
    for source_of_line, said in [
        ("site", "Accepted"),
        ("builder", f"submission {first}: built"),
        ("worker cpu", f"submission {first}: passed"),
        ("site", "The result is passed"),
    ]:
        up.wait_for(rf"(?m)^[-\d :]+ {source_of_line} \[[^]]*submission_id={first} [^]]*\]: {said}")
    assert up.attempts(first) == ["built", "judged"]
    assert report["phases"][0]["name"] == "build"
    assert "from the compiler" in report["log"]
    assert [entry["submission_id"] for entry in cy.board() if entry["name"] == "cy"] == [first]

    address, headers = f"{up.url}/api/v1/submissions/{first}", {"Authorization": f"Bearer {cy.token}"}
    archive = httpx.get(f"{address}/source.zip", headers=headers, trust_env=False).content
    again = cy.submit({"again.zip": archive}, mode="test")
    assert cy.report(again)["verdict"] == "passed"
    assert up.attempts(again) == ["judged"]
    assert cy.report(again)["phases"][0] == {"name": "build", "seconds": 0, "limit": 600}

    broken = cy.submit({"add.cpp": CPP.replace("a[i]", "c[i]")})
    assert cy.report(broken)["verdict"] == "compile_error"
    assert "add.cpp:3" in cy.report(broken)["log"]
    claimed_by = "SELECT name FROM workers JOIN job_attempts ON worker_id = workers.id WHERE job_id = %s"
    assert up.query(claimed_by, *up.query("SELECT id FROM jobs WHERE submission_id = %s", broken)) == [
        "local-build"
    ]


def test_a_cancelled_run_loses_its_sandbox_and_frees_the_worker(up):
    dee = up.user("dee")
    marked = "import ctypes\nctypes.CDLL(None).prctl(15, b'to-be-cancelled')\n" + slow_solution(600)
    slow, behind = dee.submit(marked, mode="test"), dee.submit(RIGHT.read_text(), mode="test")

    def sleepers():
        with contextlib.suppress(psutil.NoSuchProcess):
            return [process for process in up.descendants() if process.name() == "to-be-cancelled"]

    running = eventually(sleepers, "the submission's process")
    assert dee.state(behind)["queue"]["position"] == 1
    assert dee.request("POST", f"/submissions/{slow}/cancel")["status"] == "cancelled"
    assert_all_end(running)
    assert dee.report(behind)["verdict"] == "passed"
    assert (dee.state(slow)["status"], up.attempts(slow)) == ("cancelled", ["cancelled"])


def test_a_second_up_on_the_same_folder_is_refused(up):
    result = hotlap("up", "--data-dir", up.data_dir, "--port", 0, "--device", "none")
    assert result.returncode == 1
    assert f"already running on {up.data_dir}, as process {up.process.pid}" in result.stderr
    assert httpx.get(f"{up.url}/healthz", trust_env=False).status_code == 200


def test_secrets_stay_off_command_lines_and_the_database_from_workers(up):
    site, worker = up.child("hotlap_cli.operate.serve").environ(), up.child("--device").environ()
    passwords = [httpx.URL(site[f"HOTLAP_{name}_URL"]).password for name in ("DATABASE", "BROKER")]
    public = up.output + str([process.cmdline() for process in up.descendants()])
    for secret in (*passwords, worker["HOTLAP_WORKER_TOKEN"]):
        assert secret not in public
    assert passwords[0] not in str(worker)


def test_a_job_ends_exactly_once_when_its_worker_is_killed(up):
    eve = up.user("eve")
    submission = eve.submit(slow_solution(2))
    eve.wait_until_in_sandbox(submission)
    worker = up.child("--device")
    sandboxes = worker.children(recursive=True)
    worker.kill()
    assert_all_end(sandboxes)
    assert eve.report(submission)["verdict"] == "passed"
    assert up.attempts(submission) == ["lost", "judged"]
    assert [entry["submission_id"] for entry in eve.board() if entry["name"] == "eve"] == [submission]


def test_the_database_the_broker_and_the_site_come_back(up):
    sam = up.user("sam")
    for child in [up.child(word) for word in ("postgres", "valkey-server", "hotlap_cli.operate.serve")]:
        child.kill()
    for name in ("PostgreSQL", "Valkey", "the site"):
        up.wait_for(f"restarting {name}, which was ended by signal 9")
    eventually(lambda: httpx.get(f"{up.url}/healthz", timeout=60, trust_env=False).is_success, "health")
    assert sam.report(sam.submit(RIGHT.read_text(), mode="test"))["verdict"] == "passed"


@pytest.mark.parametrize(("option", "value"), [("--device", "tpu"), ("--problem", "/no/such/folder")])
def test_a_bad_option_is_named_before_anything_is_made(option, value, tmp_path):
    result = hotlap("up", "--data-dir", tmp_path / "data", "--port", 0, option, value)
    assert result.returncode == 2
    assert value in result.stderr
    assert not (tmp_path / "data").exists()
