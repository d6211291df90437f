"""A new timing method loses no board. `upgraded` describes the site that these begin with."""

import pytest

from hotlap_app import admin
from hotlap_app.core.settings import Settings
from hotlap_app.jobs import checks
from hotlap_protocol.job import WORKER_API, Job
from hotlap_protocol.report import TIMING_METHODS, Verdict
from tests.app.channels.test_competitor_commands import home, hotlap  # noqa: F401
from tests.app.competing import code, hours, reason
from tests.app.ops.test_backups import empty_url, run, signals_stay_pytests  # noqa: F401
from tests.app.publishing import SOUND, claim_check
from tests.app.support import eventually, failed, refusal, serve
from tests.app.upgraded import NEW, OLD, Upgraded, result, write_rows

BEFORE = (OLD, [("ada", 1), ("cyd", 2), ("bob", 3)])
FINAL = (OLD, [("ada", 1), ("bob", 2), ("cyd", 4)])
FAULT = failed(Verdict.SYSTEM_ERROR, "The card fell off the bus.")


def settings_for(database_url, broker_url, **more):
    return Settings(
        **{"database_url": database_url, "broker_url": broker_url, "sweep_seconds": 3600, "max_attempts": 1}
        | more
    )


@pytest.fixture
def up(database_url, broker_url):
    write_rows(database_url)
    admin.migrate(database_url)
    settings = settings_for(database_url, broker_url)
    with serve(settings) as site:
        yield Upgraded(site, settings)


def test_a_board_stays_in_view_and_then_switches_whole(up):
    assert up.rows() == BEFORE
    used = up.ada.get("/api/v1/me/quotas").json()["allowances"]
    worker = up.worker()
    up.sweep()
    assert up.board()["retiming"] == {"method": NEW, "total": 4, "done": 0, "unjudged": [], "waiting": None}

    meanwhile = up.cyd.submit(code("meanwhile"))
    times = {1: failed(), 2: 5, 3: 5, 4: 6, 26: 7, meanwhile: 5}
    judged, (last,) = up.judge(worker, times, hold=[2])
    assert judged.index(meanwhile) < judged.index(1) < judged.index(4) < judged.index(3)
    assert {5, 6, 7, 8}.isdisjoint(judged)
    up.sweep()
    assert (up.rows(), up.board()["retiming"]["done"]) == (BEFORE, 3)
    assert up.rows(method=NEW) == (NEW, [("bob", 5), ("cyd", 5), ("eve", 7)])
    assert up.ada.state(1)["standing"] == {"rank": 1, "reason": "Ranked #1 on the cpu board."}
    assert up.cyd.state(meanwhile)["standing"] == {
        "rank": None,
        "reason": f"It counts. Its rank shows once the cpu board has been measured again by {NEW}.",
    }
    assert refusal(up.ada.post("/api/v1/submissions/2/cancel"))[1] == "already_judged"

    assert worker.tell("report", last, report=result(5)) == 204
    up.sweep()
    # Ada's best has failed. Her next was measured last, and leads as the earliest upload of that time.
    assert up.rows() == (NEW, [("ada", 5), ("bob", 5), ("cyd", 5), ("eve", 7)])
    assert (up.board()["retiming"], up.rows(method=OLD)) == (None, BEFORE)
    assert reason(up.ada, 1) == (
        "Not ranked: when it was measured again by a new timing method, it gave a wrong answer."
    )
    assert up.cyd.state(meanwhile)["standing"]["rank"] == 3
    results = [(one["method"], round(one["score"], 9), one["stands"]) for one in up.ada.state(2)["results"]]
    assert results == [(OLD, 4, False), (NEW, 5, True)]
    earlier = up.ada.get("/api/v1/submissions/2", params={"method": OLD}).json()
    assert (earlier["report"]["score"], earlier["standing"]["rank"]) == (4, None)
    assert up.ada.get("/api/v1/submissions/2?method=sundial").status_code == 404
    assert up.ada.get("/api/v1/me/quotas").json()["allowances"] == used
    assert up.site.sql("SELECT DISTINCT user_id FROM jobs WHERE purpose = 'retime'") == [(None,)]


def test_the_sweeps_of_several_processes_queue_each_submission_once(up, database_url, broker_url):
    eager = settings_for(database_url, broker_url, sweep_seconds=0.05, lease_seconds=600)
    with serve(eager), serve(eager):
        # A worker that came sooner would lose its run of the close that began before the upgrade.
        eventually(lambda: not up.site.sql("SELECT 1 FROM series WHERE ended_at IS NULL"))
        worker = up.worker()

        def has_switched():
            up.judge(worker)
            return up.rows()[0] == up.rows("cup")[0] == NEW

        eventually(has_switched, 60)
    repeats = "SELECT submission_id FROM jobs WHERE purpose = 'retime' GROUP BY 1 HAVING count(*) > 1"
    assert up.site.sql(repeats) == []
    assert up.rows() == (NEW, [("ada", 9), ("bob", 9), ("cyd", 9), ("eve", 9)])


def test_hardware_with_no_upgraded_worker_keeps_its_board_and_holds_up_no_other(up):
    up.finish(up.worker())
    assert refusal(up.old_worker("old-gpu").post(f"{WORKER_API}/claim"))[1] == "protocol_mismatch"
    up.sweep()
    assert (up.rows()[0], up.rows(hardware="H100")) == (NEW, ("gated-events-1", [("ada", 1)]))
    waiting = "No H100 worker is live: 1 is offline."
    assert up.board(hardware="H100")["retiming"]["waiting"] == waiting
    assert waiting in up.site.browser().get("/problems/add?hardware=H100").text

    assert up.finish(up.worker("H100"), {9: 2}) == [9]
    assert up.rows(hardware="H100") == (TIMING_METHODS["cuda"], [("ada", 2)])


def test_an_old_workers_run_goes_to_an_upgraded_one_and_keeps_its_try(up):
    its_job = "SELECT id, status, failures FROM jobs WHERE submission_id = 24"
    job_id = up.site.sql(its_job)[0].id
    running = Job.model_construct(id=job_id, attempt=1)
    up.sweep()
    assert up.old_worker().tell("report", running, report=result(0.5, method=OLD)) == 409
    assert (up.rows(), up.site.sql(its_job)) == (BEFORE, [(job_id, "queued", 0)])
    assert up.finish(up.worker(), {24: 8}).count(24) == 1
    assert up.rows() == (NEW, [("bob", 8), ("ada", 9), ("cyd", 9), ("eve", 9)])


def test_jobs_whose_stored_needs_name_features_are_judged(up):
    stored = '{"features": ["check()", "tolerances"], "first_release": false}'
    up.site.sql(f"UPDATE jobs SET needs = needs || '{stored}' WHERE submission_id IN (1, 26)")
    assert up.eve.state(26)["queue"]["position"] >= 1
    assert {1, 26} <= set(up.finish(up.worker(), {26: 2}))
    assert up.eve.state(26)["standing"]["rank"] == 1


def test_our_own_fault_holds_the_switch_and_is_tried_again(up):
    worker = up.worker()
    assert up.finish(worker, {1: FAULT}).count(1) == 1
    assert (up.rows(), up.board()["retiming"]["unjudged"]) == (BEFORE, [1])
    assert reason(up.ada, 1) == "Ranked #1 on the cpu board."
    assert up.olga.get(f"/api/v1/submissions/1?method={NEW}").json()["faults"]

    def let_minutes_pass(minutes):
        up.site.sql(
            "SET LOCAL session_replication_role = replica;"  # evaluations refuse updates
            f"UPDATE evaluations SET created_at = created_at - interval '{minutes} minutes'"
        )

    let_minutes_pass(6)
    assert up.finish(worker, {1: FAULT}) == [1]
    let_minutes_pass(6)
    assert (up.finish(worker), up.rows()) == ([], BEFORE)
    let_minutes_pass(6)
    assert up.finish(worker, {1: 2}) == [1]
    assert up.rows()[1][0] == ("ada", 2)


def test_a_suspect_run_is_repeated_once_and_then_reviewed(up):
    assert up.finish(up.worker(), {4: failed(Verdict.SUSPECT)}).count(4) == 2
    assert up.rows() == (NEW, [("ada", 9), ("bob", 9), ("eve", 9)])
    up.decide("submissions/4/review", decision="rerun")
    up.finish(up.worker(), {4: 1})
    assert up.rows()[1][0] == ("cyd", 1)


def test_moderation_carries_over_and_frees_a_board_that_waits(up):
    worker = up.worker()
    up.sweep()
    up.decide("users/cyd/ban")
    assert 4 not in up.finish(worker, {1: FAULT})
    assert up.rows() == (OLD, [("ada", 1), ("bob", 3)])
    up.decide("submissions/1/disqualify")
    up.sweep()
    assert up.rows() == (NEW, [("ada", 9), ("bob", 9), ("eve", 9)])

    for path in ("submissions/1/restore", "submissions/5/restore", "users/mal/unban"):
        up.decide(path)
    assert sorted(up.finish(worker, {1: 3, 5: 2, 6: 1})) == [1, 5, 6]
    assert up.rows() == (NEW, [("mal", 1), ("eve", 2), ("ada", 3), ("bob", 9)])


def test_a_board_whose_entries_all_fail_switches_to_an_empty_one(up):
    up.finish(up.worker(), {13: failed()})
    assert up.rows("past", board="practice") == (NEW, [])
    assert (
        f"Board for {OLD}" in up.site.browser().get("/problems/past/board?board=practice&hardware=cpu").text
    )


def test_final_standings_never_change_and_their_practice_board_switches(up):
    def final():
        boards = [up.board("past", **query) for query in ({}, {"board": "live"})]
        return boards, up.stranger.get("/api/v1/competitions/past/standings").json(), up.ada.state(10)

    before, worker = final(), up.worker()
    assert {10, 11, 12}.isdisjoint(up.finish(worker))
    assert (final(), up.rows("past")) == (before, FINAL)
    assert up.rows("past", board="practice") == (NEW, [("cyd", 9)])
    assert up.competition("past")["management"]["warnings"] == []

    up.decide("competitions/past/problems/past/remeasure")
    assert up.rows("past") == FINAL
    up.finish(worker, {10: 3, 11: 2, 12: 1})
    assert (up.board("past")["board"], up.rows("past")) == (
        "final",
        (NEW, [("cyd", 1), ("bob", 2), ("ada", 3)]),
    )


def test_a_stored_final_board_keeps_its_finalists_first_when_it_is_worked_out_anew(up):
    up.site.sql("UPDATE board_results SET score = 0.5, low = 0.5, high = 0.5 WHERE submission_id = 12")
    for name in ("bob", "cyd"):
        for verb in ("ban", "unban"):
            up.decide(f"users/{name}/{verb}")
    assert up.rows("past") == (OLD, [("ada", 1), ("bob", 2), ("cyd", 0.5)])
    assert [entry["measured_again"] for entry in up.board("past")["entries"]] == [True, True, False]
    assert "Those who were measured again rank first" in up.site.browser().get("/competitions/past").text


def test_a_frozen_competition_tells_nothing_and_its_deadline_waits_for_the_switch(up):
    worker = up.worker()
    up.sweep()
    assert [up.board("cup", viewer)["retiming"]["total"] for viewer in (None, up.olga)] == [3, 4]
    meanwhile = up.ada.submit(code("meanwhile"), slug="cup")
    times = {14: 2, 15: 4, 16: 2.5, 17: 6, meanwhile: 1}
    held = {job.submission_id: job for job in up.judge(worker, times, hold=[17, 18])[1]}
    up.olga.post("/api/v1/competitions/cup/end").raise_for_status()
    eventually(
        lambda: up.site.sql("SELECT 1 FROM competitions WHERE id = 2 AND deadline < now() - interval '3 s'")
    )
    up.sweep()
    assert up.rows("cup") == (OLD, [("Fast", 2), ("bob", 4)])
    assert up.rows("cup", method=NEW) == (NEW, [("bob", 2.5), ("Fast", 3)])
    assert f"measured again by {NEW}: 3 of 4." in str(up.competition("cup")["management"])

    assert worker.tell("report", held[17], report=result(6)) == 204
    up.sweep()
    assert up.rows("cup") == (NEW, [("bob", 2.5), ("Fast", 3)])
    up.finish(worker, times)
    assert (up.board("cup")["board"], up.rows("cup")) == ("final", (NEW, [("Fast", 1), ("bob", 2.5)]))


def test_a_freeze_that_moves_after_the_switch_brings_no_old_board_back(up):
    up.finish(up.worker(), {17: 1})
    spec = up.competition("cup")["management"]["spec"]
    up.olga.put("/api/v1/competitions/cup", json=spec | {"freeze": hours(0)}).raise_for_status()
    assert up.rows("cup") == (NEW, [("bob", 1), ("Fast", 9)])


def test_a_close_that_was_under_way_begins_anew_on_an_upgraded_worker(up):
    up.sweep()
    assert up.rows("closing") == (OLD, [("ada", 1), ("bob", 2)])
    assert up.finish(up.worker(), {22: 4, 23: 3}).count(22) == 1 + 3
    assert (up.board("closing")["board"], up.rows("closing")) == ("final", (NEW, [("bob", 3), ("ada", 4)]))


def test_settling_by_hand_keeps_the_board_in_view_and_names_what_it_lacks(up):
    worker = up.worker()
    up.sweep()
    meanwhile = up.eve.submit(code("meanwhile"), slug="cup")
    for job in up.judge(worker, hold=[14, 15])[1]:
        assert worker.tell("release", job) == 204
    up.olga.post("/api/v1/competitions/cup/end").raise_for_status()
    up.decide("competitions/cup/problems/cup/settle")
    settled = (OLD, [("bob", 0.5), ("Fast", 2)])
    assert {14, 15}.isdisjoint(up.finish(worker))
    assert (up.rows("cup"), up.rows("cup", board="live")) == (settled, settled)
    assert up.board("cup", board="live")["retiming"] is None
    assert f"without these submissions: {meanwhile}." in str(up.competition("cup")["management"]["warnings"])


def test_a_superseded_version_keeps_its_board(up):
    judged = up.finish(up.worker(), {25: 0.5})
    assert (19 in judged, 25 in judged) == (False, True)
    assert (up.rows("edited", version=1), up.board("edited", version=1)["retiming"]) == (
        (OLD, [("ada", 1)]),
        None,
    )
    assert up.rows("edited", version=1, method=NEW) == (NEW, [("bob", 0.5)])
    assert f"by the timing method {NEW}" in reason(up.bob, 25)


@pytest.mark.parametrize(("ending", "version"), [("apply", 2), ("cancel", 1)])
def test_an_open_rejudge_ends_in_a_whole_board_by_the_new_method(up, ending, version):
    worker = up.worker()
    up.judge(worker)
    assert refusal(up.olga.post("/api/v1/rejudges/1/apply"))[1] == "rejudge_unfinished"
    up.finish(worker, {20: 10})
    up.olga.post(f"/api/v1/rejudges/1/{ending}").raise_for_status()
    assert (up.board("fixed")["version"], up.rows("fixed")) == (version, (NEW, [("bob", 9), ("ada", 10)]))
    assert up.finish(worker) == []


def test_a_new_version_ends_the_work_for_the_old_one(up):
    up.sweep()
    up.site.publish("Another.")
    assert {1, 2, 3, 4}.isdisjoint(up.finish(up.worker()))
    assert (up.rows(version=1), up.board(version=1)["retiming"]) == (BEFORE, None)


def test_half_of_the_gpu_budget_is_kept_for_uploads(up):
    admin.set_quotas(up.site.database_url, {"site_gpu_seconds": "10000"})
    up.site.sql("INSERT INTO quota_use (day, gpu_seconds) VALUES ((now() AT TIME ZONE 'UTC')::date, 5000)")
    gpu, upload = up.worker("H100"), up.bob.submit(hardware="H100")
    assert up.finish(gpu) == [upload]
    assert "kept for uploads" in up.board(hardware="H100")["retiming"]["waiting"]
    admin.set_quotas(up.site.database_url, {"site_gpu_seconds": "20000"})
    assert up.finish(gpu) == [9]


def test_the_reference_is_measured_again_once_and_by_an_upgraded_worker(up):
    def measure():
        with up.site.transaction() as db:
            checks.measure(db, 0)
        mine = "subject IN (SELECT subject FROM jobs WHERE id = 1) AND hardware = 'cpu' AND status = 'queued'"
        return up.site.sql(f"SELECT id FROM jobs WHERE {mine}")

    worker = up.worker()
    up.finish(worker)
    assert up.board()["entries"][0]["speedup"] is None
    assert len(measure()) == 1
    while job := claim_check(worker):
        assert worker.tell("inspection", job, inspection=SOUND) == 204
    assert measure() == []
    assert up.board()["entries"][0]["speedup"] == pytest.approx(SOUND.reference_score / 9)
    assert up.board(method=OLD)["entries"][0]["speedup"] == SOUND.reference_score


def test_a_second_new_method_takes_over_from_an_unfinished_one(up):
    worker = up.worker()
    up.sweep()
    (held,) = up.judge(worker, hold=[2])[1]
    up.site.sql(
        "SET LOCAL session_replication_role = replica;"
        + ";".join(
            f"UPDATE {table} SET {column} = 'between-1' WHERE {column} = '{NEW}'"
            for table, column in (
                ("evaluations", "method"),
                ("board_results", "method"),
                ("boards", "method"),
                ("boards", "queued_for"),
            )
        )
    )
    up.sweep()
    assert up.rows() == BEFORE
    assert worker.tell("release", held) == 204
    up.finish(worker, dict.fromkeys((1, 2, 3, 4, 26), 5))
    assert up.rows() == (NEW, [("ada", 5), ("bob", 5), ("cyd", 5), ("eve", 5)])


@pytest.mark.parametrize("when", ["before the upgrade", "half way"])
def test_a_restored_backup_goes_on_to_the_switch(database_url, empty_url, broker_url, tmp_path, when):  # noqa: F811
    write_rows(database_url)
    if when == "half way":
        admin.migrate(database_url)
        with serve(settings := settings_for(database_url, broker_url)) as site:
            up = Upgraded(site, settings)
            up.sweep()
            worker = up.worker()
            for job in up.judge(worker, hold=[3, 4])[1]:
                assert worker.tell("release", job) == 204
    assert run("backup", tmp_path / "site.zip", database_url).exit_code == 0
    assert run("restore", tmp_path / "site.zip", empty_url).exit_code == 0
    admin.migrate(empty_url)
    with serve(settings := settings_for(empty_url, broker_url)) as site:
        up = Upgraded(site, settings)
        assert up.rows() == BEFORE
        assert (1 in up.finish(up.worker())) == (when != "half way")
        assert (up.rows()[0], up.rows(method=OLD), up.rows("past")) == (NEW, BEFORE, FINAL)


def test_the_command_tells_of_the_switch_and_reads_the_old_board(up, monkeypatch):
    monkeypatch.setenv("HOTLAP_SITE_URL", up.site.url)
    worker = up.worker()
    up.sweep()
    assert f"Submissions measured again by {NEW}: 0 of 4." in hotlap("board add --hardware cpu")
    up.finish(worker)
    assert "timing method" not in hotlap("board add --hardware cpu")
    old = hotlap(f"board add --hardware cpu --method {OLD}")
    assert f"The ranks that count are by {NEW}." in old
    assert "1 ada 1.000 s" in old
    exported = up.olga.get(f"/api/v1/exports/board.jsonl?problem=add&hardware=cpu&method={OLD}")
    assert '"score":1.0' in exported.text.replace(" ", "")
