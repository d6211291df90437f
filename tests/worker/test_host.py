"""A real `hotlap worker` that joins a whole host, with only the site's address and a token."""

import contextlib
import os
import signal
import subprocess
import sys

import psutil
import pytest

from hotlap_app import admin
from hotlap_evaluator.devices import find_devices
from tests.stack.harness import CPP, RIGHT, assert_all_end, eventually, slow_solution

CPU_HOST = ("--device", "cpu", "--build-slots", "1")
HOLDS_THE_CARD = "import torch; torch.zeros(1, device='cuda'); print(flush=True); input()"


def slot_process(host, word):
    return next((c for c in psutil.Process(host.process.pid).children() if word in c.cmdline()), None)


def live(site):
    return site.query("SELECT name FROM workers WHERE live_until > now() ORDER BY name")


def test_a_host_builds_judges_outlives_a_slot_and_drains(start_site, start_worker, tmp_path):
    health = tmp_path / "health"
    with (
        start_site() as site,
        start_worker(site, "rack", [*CPU_HOST, "--health-file", health], HOTLAP_BROKER_URL="") as host,
    ):
        ada = site.user("ada")
        eventually(lambda: live(site) == ["rack/build-0", "rack/cpu"], "both slots")
        assert health.exists()
        compiled = ada.submit({"add.cpp": CPP}, mode="test")
        assert ada.report(compiled)["verdict"] == "passed"
        assert site.attempts(compiled) == ["built", "judged"]

        builder = slot_process(host, "--build")
        builder.kill()
        host.wait_for("build-0 was ended by signal 9 .* Restarting it")
        eventually(lambda: slot_process(host, "--build") not in (None, builder), "another builder")

        current, waiting = ada.submit(slow_solution(2), mode="test"), ada.submit(RIGHT.read_text())
        ada.wait_until_in_sandbox(current)
        everything = host.descendants()
        host.process.terminate()
        assert host.process.wait(60) == 0
        assert (ada.report(current)["verdict"], site.attempts(current)) == ("passed", ["judged"])
        assert (ada.state(waiting)["status"], site.attempts(waiting)) == ("queued", [])
        assert "rack/cpu" not in live(site)
        assert_all_end(everything)


@pytest.mark.extras
def test_nothing_outlives_a_killed_host_and_a_revoked_one_stops(start_site, start_worker, broker_url):
    with start_site(worker_broker_url=broker_url) as site:
        ada = site.user("ada")
        endless = ada.submit(slow_solution(280), mode="test")
        with start_worker(site, "rack", CPU_HOST, HOTLAP_BROKER_URL="") as host:
            ada.wait_until_in_sandbox(endless)
            everything = host.descendants()
            host.process.kill()
            assert_all_end(everything)
            assert "with no broker" not in host.output

        with start_worker(site, "rack", CPU_HOST) as host:
            eventually(lambda: site.attempts(endless)[1:] == [None], "the second try")
            admin.revoke_worker(site.database_url, "rack")
            assert host.process.wait(60) == 1
            assert "refuses this host's slots" in host.output
            assert site.attempts(endless)[1] == "released"


@pytest.mark.extras
@pytest.mark.parametrize("cause", ["too slow", "signal for all"])
def test_a_job_that_a_drain_cuts_short_is_handed_back(start_site, start_worker, cause):
    patience = "1" if cause == "too slow" else "200"
    with start_site() as site, start_worker(site, "rack", [*CPU_HOST, "--drain-seconds", patience]) as host:
        ada = site.user("ada")
        endless = ada.submit(slow_solution(280), mode="test")
        ada.wait_until_in_sandbox(endless)
        others = host.descendants() if cause == "signal for all" else []
        for pid in (host.process.pid, *(process.pid for process in others)):
            with contextlib.suppress(ProcessLookupError):  # a sandbox goes with its parent
                os.kill(pid, signal.SIGTERM)
        assert host.process.wait(60) == 0
        assert (ada.state(endless)["status"], site.attempts(endless)) == ("queued", ["released"])


@pytest.mark.skipif(not find_devices()[1:], reason="needs an NVIDIA GPU")
def test_a_shared_or_drifting_gpu_is_set_aside_and_comes_back(start_site, start_worker):
    gpu = find_devices()[1]

    def reason():
        return site.query("SELECT set_aside FROM workers WHERE name = 'rack/cuda-0'")[0]

    with start_site() as site, start_worker(site, "rack", ["--device", "cuda:0", "--build-slots", "0"]):
        ada = site.user("ada")
        (pinned,) = eventually(
            lambda: site.query("SELECT card FROM hardware_types WHERE card IS NOT NULL"), "the first check"
        )
        assert (pinned["model"], pinned["uuid"]) == (gpu.model, gpu.uuid)

        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([sys.executable, "-c", HOLDS_THE_CARD], **pipes) as stranger:
            stranger.stdout.readline()
            first = ada.submit(RIGHT.read_text(), hardware=gpu.hardware)
            assert eventually(reason, "the stranger to be seen") == "Another process is using the GPU."
            assert (ada.state(first)["status"], site.attempts(first)) == ("queued", ["released"])
            stranger.kill()
        assert ada.report(first)["verdict"] == "passed"

        site.query(  # the card is now a tenth slower than its measure
            "UPDATE hardware_types "
            "SET card = jsonb_set(card::jsonb, '{calibration,flops}', to_jsonb(%s::float8)) "
            "WHERE card IS NOT NULL RETURNING name",
            pinned["calibration"]["flops"] / 0.9,
        )
        second = ada.submit(RIGHT.read_text(), hardware=gpu.hardware)
        assert "slower than the pinned card" in eventually(reason, "the drift to be seen")
        assert admin.pin_card(site.database_url, "rack/cuda-0").model == gpu.model
        assert ada.report(second)["verdict"] == "passed"
        assert site.attempts(first) == site.attempts(second) == ["released", "judged"]
