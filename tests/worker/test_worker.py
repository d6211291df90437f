"""Real `hotlap worker` processes, joined to a site that has none of its own."""

import shutil
import signal
import socket

import httpx
import psutil
import pytest
from click.testing import CliRunner

from hotlap_app import admin
from hotlap_cli.main import main
from hotlap_protocol.report import Interval, Mode, Report, Verdict
from hotlap_worker.slot import discount_disturbance
from tests.stack.harness import (
    CPP,
    HOTLAP,
    RIGHT,
    Running,
    Up,
    assert_all_end,
    eventually,
    hotlap,
    slow_solution,
)


@pytest.fixture
def start_site(tmp_path, database_url, broker_url):
    def start(*arguments, **settings):
        named = {"HOTLAP_DATABASE_URL": database_url, "HOTLAP_BROKER_URL": broker_url}
        return Up(tmp_path, "--device", "none", *arguments, **named, **settings)

    return start


@pytest.fixture
def start_worker(tmp_path, database_url, broker_url):
    def start(site, name="bench-1", role=("--device", "cpu"), **settings):
        url = site.url
        token_file = tmp_path / f"{name}.token"
        token_file.write_text(admin.create_worker_token(database_url, name) + "\n")
        command = [*HOTLAP, "worker", "--site", url, *role, "--token-file", token_file]
        settings |= {"HOTLAP_BROKER_URL": broker_url, "HOTLAP_CACHE_DIR": tmp_path / "cache"}
        return Running(command, tmp_path / f"{name}.log", **settings)

    return start


def test_a_lease_is_kept_lost_and_handed_back(start_site, start_worker):
    with start_site(HOTLAP_LEASE_SECONDS=2, HOTLAP_SWEEP_SECONDS=0.2) as site:
        ada = site.user("ada")
        longer_than_a_lease = ada.submit(slow_solution(4), mode="test")
        with start_worker(site) as worker:
            assert ada.wait_until_in_sandbox(longer_than_a_lease) == "compile"
            assert ada.report(longer_than_a_lease)["verdict"] == "passed"
            assert site.attempts(longer_than_a_lease) == ["judged"]

            endless = ada.submit(slow_solution(280), mode="test")
            ada.wait_until_in_sandbox(endless)
            worker.process.send_signal(signal.SIGSTOP)
            try:
                eventually(lambda: site.attempts(endless) == ["lost"], "the lease to run out")
            finally:
                worker.process.send_signal(signal.SIGCONT)
            eventually(lambda: site.attempts(endless) == ["lost", None], "the stale run to be cancelled")

            ada.wait_until_in_sandbox(endless)
            sandboxes = worker.descendants()
            worker.process.terminate()
            assert worker.process.wait(30) == 0
            assert site.attempts(endless) == ["lost", "released"]
            assert ada.state(endless)["status"] == "queued"
            assert sandboxes
            assert_all_end(sandboxes)


def test_a_report_waits_for_the_site_and_a_revoked_worker_stops(start_site, start_worker):
    with start_site() as site, start_worker(site) as worker:
        ada = site.user("ada")
        port = httpx.URL(site.url).port
        submission = ada.submit(slow_solution(3), mode="test")
        ada.wait_until_in_sandbox(submission)
        site.press_ctrl_c()
        worker.wait_for("Trying again until it answers")

        with start_site("--port", port) as site:
            assert site.url == ada.url
            assert ada.report(submission)["verdict"] == "passed"
            assert site.attempts(submission) == ["judged"]

            site.admin("revoke-worker", "bench-1")
            ada.submit(RIGHT.read_text())
            assert worker.process.wait(30) == 1
            assert "refuses this worker's token" in worker.output


def test_a_busy_worker_takes_no_wake_up_from_an_idle_one(start_site, start_worker):
    with (
        # So no wake-up is ever sent twice, and no worker claims without one.
        start_site(HOTLAP_SWEEP_SECONDS=3600, HOTLAP_LEASE_SECONDS=3600) as site,
        start_worker(site, "bench-1") as first,
        start_worker(site, "bench-2") as second,
    ):
        ada = site.user("ada")
        for worker in (first, second):
            worker.wait_for("ready for cpu jobs")
        ada.wait_until_in_sandbox(ada.submit(slow_solution(280), mode="test"))
        for _ in range(2):
            assert ada.report(ada.submit(RIGHT.read_text(), mode="test"))["verdict"] == "passed"


@pytest.mark.extras
def test_workers_whose_sandbox_breaks_take_no_jobs_until_it_works(start_site, start_worker, bwrap, tmp_path):
    switch = tmp_path / "bin" / "bwrap"
    switch.parent.mkdir()
    shutil.copy(bwrap, switch)
    (tmp_path / "lib").symlink_to(bwrap.resolve().parents[1] / "lib")
    with (
        start_site(HOTLAP_SWEEP_SECONDS=0.2, HOTLAP_LEASE_SECONDS=6) as site,
        start_worker(site, HOTLAP_BWRAP=switch) as worker,
        start_worker(site, "build-1", ["--build"], HOTLAP_BWRAP=switch) as builder,
    ):
        ada = site.user("ada")
        worker.wait_for("ready for cpu jobs")
        builder.wait_for("ready to build")
        away = switch.rename(tmp_path / "away")
        for sandbox in psutil.Process(worker.process.pid).children():
            sandbox.kill()
        worker.wait_for("taking no jobs until the sandbox works again")
        waiting = ada.submit({"add.cpp": CPP}, mode="test")
        builder.wait_for("taking no jobs until the sandbox works again")
        builder.press_ctrl_c()
        assert (site.attempts(waiting), ada.state(waiting)["status"]) == (["fault"], "queued")

        away.rename(switch)
        assert ada.report(waiting)["verdict"] == "passed"
        assert site.attempts(waiting) == ["fault", "judged"]  # with no builder left, the worker compiled it


@pytest.mark.parametrize("role", [(), ("--device", "cpu", "--build")])
def test_a_worker_has_one_role(role):
    result = CliRunner().invoke(main, ["worker", "--site", "http://127.0.0.1", *role])
    assert result.exit_code == 2
    assert "either --device" in result.stderr


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"HOTLAP_WORKER_TOKEN": ""}, "Put a worker token in HOTLAP_WORKER_TOKEN"),
        ({"HOTLAP_BROKER_URL": ""}, "Set HOTLAP_BROKER_URL"),
        ({"HOTLAP_BROKER_URL": "amqp://me:hunter2@127.0.0.1"}, "must look like redis://"),
        ({"HOTLAP_SITE_URL": "127.0.0.1:8000"}, "is not an address"),
        ({"HOTLAP_BWRAP": "/no/such/bwrap"}, "without a sandbox. HOTLAP_BWRAP names '/no/such/bwrap'"),
        ({"HOTLAP_CACHE_DIR": "/dev/null/cache"}, "cannot write to /dev/null/cache"),
    ],
)
def test_a_bad_setting_is_named(settings, complaint, broker_url, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent_site:
        good = {
            "HOTLAP_SITE_URL": f"http://127.0.0.1:{silent_site.getsockname()[1]}",
            "HOTLAP_BROKER_URL": broker_url,
            "HOTLAP_WORKER_TOKEN": "hunter2",
            "HOTLAP_CACHE_DIR": tmp_path,
        }
        result = hotlap("worker", "--device", "cpu", **good | settings)
    assert result.returncode != 0
    assert complaint in result.stderr
    assert "hunter2" not in result.stderr


def test_only_a_disturbed_timed_run_becomes_a_system_error():
    calm = Report(verdict=Verdict.PASSED, message="", score=2.0, score_interval=Interval(low=1, high=3))
    disturbed = calm.model_copy(update={"disturbance": "another process used the GPU"})
    assert discount_disturbance(calm, Mode.RANKED) == calm
    assert discount_disturbance(disturbed, Mode.TEST) == disturbed
    for mode in (Mode.BENCHMARK, Mode.RANKED):
        sent = Report.model_validate_json(discount_disturbance(disturbed, mode).model_dump_json())
        assert (sent.verdict, sent.score, sent.score_interval) == (Verdict.SYSTEM_ERROR, None, None)
        assert "another process used the GPU" in sent.message
