import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

from sqlalchemy import text

from hotlap_protocol.report import TIMING_METHODS, Interval
from tests.app.competing import CUP, Cup, code, hours, reason
from tests.app.support import eventually, passed, refusal


def test_the_time_of_upload_counts_in_any_time_zone(start_site, database_url, monkeypatch):
    site = start_site()
    site.sql(
        f"ALTER DATABASE {site.sql('SELECT current_database()')[0][0]} SET timezone = 'Pacific/Kiritimati'"
    )
    monkeypatch.setenv("TZ", "America/Adak")
    time.tzset()
    try:
        site = start_site()
        deadline = datetime.now(timezone(timedelta(hours=5, minutes=45))) + timedelta(minutes=30)
        cup, ada = (
            Cup(site, deadline=f"{deadline:%Y-%m-%d %H:%M}", timezone="Asia/Kathmandu"),
            site.competitor(),
        )
        shown = datetime.fromisoformat(ada.get(CUP).json()["deadline"])
        assert shown == deadline.replace(second=0, microsecond=0)
        in_time = ada.submit(code("early"))
        cup.travel(1)
        cup.worker.judge(passed(2))
        late = cup.enter(ada, 1, "late")
    finally:
        monkeypatch.undo()
        time.tzset()
    assert (cup.rows(), cup.rows(board="practice")) == ([("ada", 2)], [("ada", 1)])
    assert reason(ada, in_time) == "Ranked #1 on the cpu board of The Cup."
    assert "since it came after the deadline. Ranked #1 on the practice cpu board" in reason(ada, late)

    cup.change(deadline=hours(1)).raise_for_status()
    assert (cup.rows(), cup.rows(cup.organizer, board="practice")) == ([("ada", 1)], [])


def test_a_freeze_can_be_set_moved_and_lifted_at_any_time(site):
    cup, ada, gpu = Cup(site), site.competitor(), site.worker("gpu-0", "H100")
    for score in (3.0, 2.0):
        cup.enter(ada, score, f"try{score:.0f}")
        cup.travel(0.5)
    cup.enter(site.competitor("bob"), 1.0)
    ada.submit(hardware="H100")
    gpu.judge(passed(1.0))
    for freeze, rows in ((-0.25, [("ada", 2.0)]), (-0.75, [("ada", 3.0)]), (-2, [])):
        cup.change(freeze=hours(freeze)).raise_for_status()
        assert cup.rows() == rows
        assert "H100" not in ada.get(f"{CUP}/standings").text
    cup.change(freeze=None).raise_for_status()
    assert cup.rows() == [("bob", 1.0), ("ada", 2.0)]


def test_a_wait_for_the_database_makes_no_upload_late(start_site):
    site = start_site(database_connections=1)
    ada, waiting = site.competitor(), "SELECT count(*) FROM pg_locks WHERE NOT granted"
    with ThreadPoolExecutor(1) as pool:
        with site.transaction() as db:
            db.execute(text("LOCK TABLE api_tokens"))
            upload = pool.submit(ada.submit)
            eventually(lambda: site.sql(waiting)[0][0])
            released = datetime.now(UTC)
        assert datetime.fromisoformat(ada.state(upload.result())["submitted_at"]) < released


def test_the_same_code_is_pooled_also_among_teammates(site):
    cup = Cup(site, team_size=2)
    ada, bob, eve = map(site.competitor, ("ada", "bob", "eve"))
    source = code("kernel")["submission.py"]
    first = cup.enter(ada, 3.0)
    luck = cup.enter(ada, 1.0, files={"retry.py": b"# once more\n\n" + source, "README.md": b"Hello"})
    assert cup.rows() == [("ada", 2.0)]
    assert "has run 2 times, and its time there is their median, 2.000 s" in reason(ada, luck)
    cup.enter(bob, 4.0)
    cup.enter(eve, 2.5)
    assert cup.rows() == [("ada", 2.0), ("eve", 2.5), ("bob", 4.0)]

    cup.team("Warp Speed", ada, bob)
    team = cup.board()["entries"][1]
    assert cup.rows() == [("eve", 2.5), ("Warp Speed", 3.0)]
    assert (team["members"], team["runs"], team["submission_id"]) == (["ada", "bob"], 3, first)
    assert team["interval"] == {"low": 1.0, "high": 4.0}
    better = cup.enter(bob, 2.0, "another")
    assert f"only a team's best counts, and submission {better}" in reason(ada, first)
    assert ada.state(better)["standing"]["rank"] == 1
    assert refusal(eve.get(f"/api/v1/submissions/{better}"))[0] == 404


def test_short_kernels_tie_only_within_the_spread_of_replays(site):
    cup = Cup(site)
    for name, result in {"a": 3.0e-6, "b": 3.1e-6, "c": 3.4e-6}.items():
        cup.enter(site.competitor(name), result)
    assert [entry["within_noise_of"] for entry in cup.board()["entries"]] == [[2], [1], []]


def test_neighbours_within_noise_are_marked_across_pages(site):
    cup = Cup(site)
    wide = passed(3.0, score_interval=Interval(low=2.9, high=3.6))
    for name, result in {"a": 1.0, "b": 1.009, "c": 1.03, "d": wide, "e": 3.5}.items():
        cup.enter(site.competitor(name), result)
    marks = [[2], [1], [], [5], [4]]
    assert [entry["within_noise_of"] for entry in cup.board()["entries"]] == marks
    assert [cup.board(offset=skip, limit=1)["entries"][0]["within_noise_of"] for skip in range(5)] == marks
    assert site.browser().get("/problems/add").text.count('title="Within noise of rank') == 4


def test_teams_have_a_size_and_cannot_be_left_with_their_code(site):
    cup = Cup(site, team_size=2)
    ada, *others = map(site.competitor, ("ada", "bob", "eve", "sam"))
    assert refusal(ada.post(f"{CUP}/team", json={"name": "BOB"}))[1] == "name_taken"
    assert refusal(ada.post(f"{CUP}/team", json={"name": "a\0b"}))[0] == 422
    key = {"code": cup.team("Fast", ada)}
    with ThreadPoolExecutor(3) as pool:
        replies = list(pool.map(lambda other: other.post(f"{CUP}/team/join", json=key), others))
    assert sorted(reply.status_code for reply in replies) == [200, 409, 409]
    (mate, name), (alone, _), _ = sorted(
        zip(others, ("bob", "eve", "sam"), strict=True), key=lambda pair: not pair[0].get(CUP).json()["team"]
    )
    assert refusal(alone.post(f"{CUP}/team", json={"name": " fast "}))[1] == "name_taken"
    assert refusal(cup.change(team_size=1))[1] == "team_full"

    cup.enter(ada, 1.0, "one")
    cup.enter(mate, 2.0, "two")
    assert refusal(mate.post(f"{CUP}/team/leave"))[1] == "teams_fixed"
    cup.decide(f"competitions/cup/members/{name}/remove").raise_for_status()
    assert cup.rows() == [("Fast", 1.0), (name, 2.0)]
    assert refusal(mate.post(f"{CUP}/team/join", json=key))[1] == "unknown_team"
    assert ada.post(f"{CUP}/team/leave").json()["team"] is None
    assert cup.rows() == [("ada", 1.0), (name, 2.0)]
    cup.travel(3)
    assert refusal(ada.post(f"{CUP}/team", json={"name": "Late"}))[1] == "teams_fixed"


def test_standings_add_up_the_boards_of_each_problem_and_hardware(site):
    site.publish(slug="mul")
    site.publish(slug="strict", languages=("triton",))
    problems = ["add", {"slug": "mul", "hardware": ["cpu"], "deadline": hours(5)}, "later"]
    cup, gpu = Cup(site, problems=problems), site.worker("gpu-0", "H100")
    ada, bob = site.competitor("ada"), site.competitor("bob")
    assert "later is not published yet" in cup.managed()["warnings"][0]
    assert refusal(ada.upload(slug="mul", hardware="H100"))[1] == "unsupported_hardware"
    assert refusal(ada.upload({"a.py": b"import cupy"}, slug="strict"))[1] == "language_not_allowed"

    cup.enter(ada, 1.0)
    cup.enter(bob, 4.0)
    assert "does not compete, since an organizer" in reason(cup.organizer, cup.enter(cup.organizer, 0.1))
    bob.submit(hardware="H100")
    gpu.judge(passed(0.5, method=TIMING_METHODS["cuda"]))
    assert cup.points() == [("bob", 125), ("ada", 100)]
    cup.travel(3)
    cup.enter(ada, 3.0, slug="mul")
    cup.enter(bob, 0.5, "late")
    assert cup.points() == [("ada", 200), ("bob", 125)]
    second = ada.get(f"{CUP}/standings?offset=1").json()
    assert [(one["problem"], one["hardware"]) for one in second["boards"]] == [
        ("add", "H100"),
        ("add", "cpu"),
        ("mul", "cpu"),
    ]
    assert [one and one["rank"] for one in second["entries"][0]["boards"]] == [1, 2, None]
    assert (second["total"], second["entries"][0]["rank"], second["phase"]) == (2, 2, "open")


def test_a_problem_keeps_its_earlier_board_and_is_in_one_competition(site):
    ada = site.competitor()
    before = ada.submit()
    site.worker().judge(passed(1.0))
    cup = Cup(site)
    assert (cup.rows(), cup.rows(board="open")) == ([], [("ada", 1.0)])
    assert reason(ada, before) == "Ranked #1 on the cpu board."
    spec = {"slug": "other", "title": "Other", "deadline": hours(1), "problems": ["add"]}
    assert refusal(cup.organizer.post("/api/v1/competitions", json=spec))[1] == "problem_taken"
    assert refusal(cup.organizer.post("/api/v1/competitions", json=spec | {"slug": "cup"}))[1] == "slug_taken"

    during = cup.enter(ada, 2.0)
    assert refusal(cup.organizer.delete(CUP))[1] == "has_submissions"
    cup.change(problems=["mul"]).raise_for_status()
    assert (cup.rows(), cup.points()) == ([("ada", 1.0)], [])
    assert "taken out of its competition" in reason(ada, during)
    cup.change(problems=["mul", "add"]).raise_for_status()
    assert cup.rows() == [("ada", 2.0)]
