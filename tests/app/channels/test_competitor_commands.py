"""The competitor's commands and the Python client, against a real site."""

import json
import os
import signal
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from hotlap_app import admin
from hotlap_cli.compete.submit import MODES
from hotlap_cli.main import main
from hotlap_client import Client, ClientError, RefusedError, UnreachableError, logins
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.problem import Case
from hotlap_protocol.report import Configuration, Download, Mode, PhaseName, Progress, Tuning, Verdict
from tests.app.competing import code
from tests.app.relay import relay
from tests.app.support import CODE, PASSWORD, SOLVE, eventually, failed, passed, problem, timed

HEADER = b"#!POPCORN leaderboard add\n#!POPCORN gpu cpu\n"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.setenv("NO_PROXY", "*")
    for name in ("HOTLAP_SITE_URL", "HOTLAP_TOKEN", "HOTLAP_PATIENCE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kernel.py").write_bytes(HEADER + CODE)


@pytest.fixture
def ada(site):
    token = admin.create_api_token(site.database_url, "ada")
    logins.save(site.url, logins.Login("ada", token))
    api = site.api(token)
    api.token = token
    return api


def hotlap(line, *more, exits=0, stdin=None):
    result = CliRunner().invoke(main, [*line.split(), *map(str, more)], input=stdin, catch_exceptions=False)
    assert result.exit_code == exits, result.output
    return json.loads(result.stdout) if "--json" in line else " ".join(result.output.split())


def judged(worker, reports, line, **options):
    """Run the command while the worker reports on what it submits."""
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(hotlap, line, **options)
        for report in reports:
            job = eventually(lambda: worker.claim() or (running.done() and running.result()))
            assert worker.tell("report", job, report=report) == 204
        return running.result()


def enter(competitor, worker, report, name="kernel", **upload):
    submission = competitor.submit(code(name), **upload)
    worker.judge(report)
    return submission


def test_a_login_is_private_serves_every_command_and_goes_to_its_own_site_only(site):
    site.organizer_browser("oscar")
    assert "hotlap login" in hotlap(f"status --site {site.url}", exits=2)
    assert "password" in hotlap(f"login {site.url} --name oscar", stdin="wrong\n", exits=2)
    assert "unknown or revoked" in hotlap(f"login {site.url} --token hl_nope", exits=2)
    assert not logins.file().exists()

    me = hotlap(f"login {site.url.upper()}/ --json", stdin=f"oscar\r\n{PASSWORD}\r\n")
    assert (me["name"], me["site"]) == ("oscar", site.url)
    assert stat.S_IMODE(logins.file().stat().st_mode) == 0o600
    token = logins.read()[site.url].token
    assert token not in json.dumps(me)
    assert "oscar" in hotlap("moderate users")

    with relay(site.url) as other:
        hotlap(f"status --site {other.url}", exits=2)
        assert b"GET /api/v1/me/submissions" in other.heard
        assert token.encode() not in other.heard
        pasted = admin.create_api_token(site.database_url, "bob")
        assert "as bob" in hotlap(f"login {other.url} --token -", stdin=f" {pasted}\n")
        assert logins.choose(None, None) == (other.url, pasted)
        assert logins.choose(site.url, None) == (site.url, token)
        assert logins.choose(None, "given") == (logins.DEFAULT_SITE, "given")
        assert hotlap("logout --json") == {"site": other.url, "revoked": False}
    assert hotlap("logout --json") == {"site": site.url, "revoked": True}
    assert [site.api(one).get("/api/v1/me").status_code for one in (token, pasted)] == [401, 200]

    logins.file().write_text("[1")
    assert "logins.json is damaged" in hotlap(f"problems --site {site.url}", exits=2)


def test_an_address_has_one_spelling():
    for typed in ("https://a.example", " HTTPS://A.Example:443/ ", "https://a.example/#top"):
        assert logins.address(typed) == "https://a.example"
    assert logins.address("http://a.example:443/x/") == "http://a.example:443/x"
    for typed in (
        "a.example",
        "ftp://a.example",
        "http://",
        "http://a..example",
        "http://a:b",
        "http://\n/x",
    ):
        with pytest.raises(ClientError, match="address"):
            logins.address(typed)


def test_init_writes_a_starter_that_names_its_problem_and_replaces_nothing(site, ada, tmp_path):
    starters = {
        "plain one.py": b"#!POPCORN leaderboard theirs\n" + CODE,
        "tri/submission.py": b"import triton\nimport k\n" + CODE,
        "tri/k/__init__.py": b"x = 1\n",
    }
    many = problem(slug="many", solve=SOLVE).model_copy(update={"starters": Bundle.of(starters)})
    admin.publish_problem(site.database_url, many)
    site.worker(), site.runner(languages=("triton", "cuda"))
    assert "many Addition H100, cpu" in hotlap("problems")
    assert "tri.zip triton" in hotlap("problems many")

    assert hotlap("init many --hardware CPU --json")["files"] == ["many/submission.py"]
    written = (tmp_path / "many" / "submission.py").read_bytes()
    assert written == b"#!POPCORN leaderboard many\n#!POPCORN gpu cpu\n" + CODE
    assert "exists already" in hotlap("init many --lang triton", exits=2)
    assert [path.name for path in (tmp_path / "many").iterdir()] == ["submission.py"]
    assert "c, c++, cuda, mojo, pytorch, triton" in hotlap("init many --lang rust", exits=2)
    assert "H100, cpu" in hotlap("init many --hardware TPU", exits=2)
    for options, starter, hardware in [
        ("--lang cpp", "solve.cpp", "cpu"),
        ("--lang CUDA", "solve.cu", "H100"),
        ("--lang mojo --hardware cpu", "solve_cpu.mojo", "cpu"),
        ("--lang tri", "tri.zip", "H100"),
    ]:
        made = hotlap(f"init many {starter}.d --json {options}")
        assert (made["starter"], made["hardware"]) == (starter, hardware)
    assert (tmp_path / "tri.zip.d" / "k" / "__init__.py").read_text() == "x = 1\n"
    state = ada.state(hotlap("submit tri.zip.d --no-wait --json")["id"])
    assert (state["problem"], state["hardware"], state["mode"]) == ("many", "H100", "ranked")


def test_submit_shows_the_cases_and_the_rank_and_exits_by_the_verdict(site, ada):
    worker = site.worker()
    shown = judged(worker, [timed(1e-3, 4e-3, log="a\u2028b")], "submit kernel.py")
    assert "n=2 benchmark passed 4.000 ms" in shown
    assert "passed: score 2.000 ms" in shown
    assert "Ranked #1 on the cpu board." in shown
    state = judged(worker, [failed(message="Off by one.")], "submit kernel.py --json", exits=1)
    assert state == ada.state(2)
    assert "wrong answer: Off by one." in hotlap("status 2", exits=1)

    assert hotlap("submit kernel.py --mode test --no-wait --json") == {"id": 3}
    assert "Queued at place 1" in hotlap("status 3")
    assert hotlap("cancel 3 --json")["status"] == "cancelled"
    assert "Cancelled" in hotlap("status 3 --wait", exits=1)
    assert hotlap("cancel 1 --json", exits=2)["error"]["code"] == "already_judged"
    assert "add cpu test cancelled 2" in hotlap("status --limit 2")
    assert "ranked passed 2.000 ms" in hotlap("status --before 2")

    assert hotlap("submit gone.py --json", exits=2)["error"]["message"] == "'gone.py' does not exist."
    assert hotlap("submit kernel.py -p nope --json", exits=2)["error"]["code"] == "unknown_problem"
    assert "--problem add" in hotlap("submit add kernel.py", exits=2)
    assert "not valid Unicode" in hotlap("submit kernel.py -p \udcff", exits=2)
    assert set(MODES) == set(Mode)


def test_a_tuned_submission_is_saved_and_ranked(site, ada, tmp_path):
    worker = site.runner()
    (tmp_path / "hotlap.toml").write_text("[tune.space]\nBLOCK = [1, 2]\n")
    tuning = Tuning(space=2, search="all", configurations=[Configuration(parameters={"BLOCK": 2}, score=1)])
    reports = [passed(tuning=tuning, downloads=[Download.of("ptx/a.ptx", "µ")]), passed()]
    line = "submit kernel.py hotlap.toml --hardware H100 --rank-best --save out --json"
    state = judged(worker, reports, line)
    assert (state["id"], state["mode"], state["standing"]["rank"]) == (2, "ranked", 1)
    assert (tmp_path / "out" / "ptx" / "a.ptx").read_text() == "µ"
    assert "BLOCK = 2" in (tmp_path / "out" / "best" / "hotlap.toml").read_text()
    assert "not empty" in hotlap("status 1 --save out", exits=2)

    site.sql("DELETE FROM downloads")
    assert "no longer keeps this run's files" in hotlap("status 1 --save later")
    assert [path.name for path in (tmp_path / "later").iterdir()] == ["best"]


def test_the_board_finds_your_row(site, ada):
    worker = site.worker()
    site.publish(benchmarks=(Case(params={"n": 1}), Case(params={"n": 2})))
    assert "Nobody has ranked yet." in hotlap("board add")
    enter(site.competitor("bob"), worker, timed(1e-3, 1e-3, languages=["triton"]))
    enter(site.competitor("cy"), worker, timed(1e-3, 1e-3))
    enter(ada, worker, timed(1e-3, 9e-3))
    shown = hotlap("board add --limit 1")
    assert "~1 bob 1.000 ms" in shown
    assert "> 3 ada 3.000 ms" in shown
    assert " cy " not in shown
    assert "add --offset 1" in shown
    assert "> 3 ada 3.000 ms 1.000 ms 9.000 ms" in hotlap("board add --cases")
    assert [entry["name"] for entry in hotlap("board add --lang triton --json")["entries"]] == ["bob"]


def test_compare_fails_a_check_on_a_regression_or_when_it_cannot_tell(site, ada):
    worker, names = site.worker(), ["a|b <i> @all", "big"]
    enter(ada, worker, timed(1e-3, 1e-3, names=names), "one")
    enter(ada, worker, timed(1.1e-3, 0.8e-3, names=names), "```")
    enter(ada, worker, timed(1.1e-3, 1e-3, names=names, spread=0.2), "noisy")
    enter(ada, worker, failed(), "wrong")
    enter(ada, worker, passed(None), "one", mode="test")
    enter(ada, site.worker("gpu", "H100"), timed(1e-3, 1e-3, names=names), "one", hardware="H100")

    assert "big 1.000 ms 800.0 µs -20.0% faster" in hotlap("compare 1 2")
    assert hotlap("compare 1 --json")["base"]["id"] == 2
    shown = hotlap("compare 1 2 --markdown --diff --fail-on-regression 5%", exits=1)
    assert "| a\\|b \\<i\\> @\u200ball | 1.000 ms | 1.100 ms | +10.0% | slower |" in shown
    assert "Slower by more than 5%" in shown
    assert "````diff" in shown
    for pair, limit, exits, words in [
        ("1 2", "11", 0, "No regression"),
        ("1 3", "0", 0, "within noise"),
        ("1 4", "5", 1, "did not pass: wrong answer"),
        ("1 5", "5", 2, "no timed case in common"),
        ("1 6", "5", 2, "differ in hardware"),
        ("1 2", "nan", 2, "0 or more"),
    ]:
        assert words in hotlap(f"compare {pair} --fail-on-regression {limit}", exits=exits)


def test_an_upload_whose_reply_is_lost_counts_once(site, ada):
    with relay(site.url) as proxy:
        line = f"submit kernel.py --no-wait --json --site {proxy.url} --token {ada.token}"
        proxy.faults = ["drop", "502", "drop"]
        assert hotlap(line) == {"id": 1}
        assert proxy.heard.count(b"POST /api/v1/submissions") == 4

        proxy.faults = ["drop"]
        with Client(proxy.url, ada.token, patience=0) as client, pytest.raises(UnreachableError) as lost:
            client.submit("kernel.py")
        assert lost.value.key in str(lost.value)
        again = hotlap(line, "--key", lost.value.key)["id"]
        assert site.sql("SELECT id FROM submissions ORDER BY id") == [(1,), (again,)]
        proxy.faults = ["drop"]
        error = hotlap(line, "--patience", 0, "--key", "mine", exits=2)["error"]
        assert (error["code"], error["message"].count("the key mine")) == ("unreachable", 1)
    assert hotlap(line, "--patience", 0, exits=2)["error"]["message"].endswith("refused. Nothing was sent.")


def test_submit_rides_out_an_outage_and_makes_no_heavy_import(site, ada, tmp_path):
    worker, log = site.worker(), tmp_path / "log"
    with relay(site.url) as proxy, log.open("w") as errors:
        logins.save(proxy.url, logins.Login("ada", ada.token))
        command = [sys.executable, "-X", "importtime", "-m", "hotlap_cli", "submit", "kernel.py"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as process:
            try:
                eventually(lambda: "Queued at place 1" in log.read_text())
                job = worker.claim()
                worker.tell("heartbeat", job, progress=Progress(phase=PhaseName.TEST, case="n=\u20283"))
                eventually(lambda: "Running: test n= 3" in log.read_text())
                proxy.go_down()
                eventually(lambda: "Trying again" in log.read_text())
                worker.tell("report", job, report=timed(1e-3))
                proxy.target = site.url
                assert "Ranked #1" in process.communicate(timeout=30)[0]
            finally:
                process.kill()
    assert process.returncode == 0
    assert site.sql("SELECT count(*) FROM submissions") == [(1,)]
    assert not [name for name in ("pydantic", "rich", "yaml", "torch") if f" {name}\n" in log.read_text()]


def test_quotas_are_set_shown_and_met_and_a_dead_worker_is_told(site, ada):
    site.worker()
    site.sql("UPDATE workers SET live_until = NULL")
    olga = "--token " + site.organizer_api().headers["Authorization"].removeprefix("Bearer ")
    moderate = f"moderate quotas --site {site.url} {olga}"
    assert "user_submissions 1 yes" in hotlap(f"{moderate} --user ada user_submissions=1")
    assert "The user ada has other quotas" in hotlap(moderate)
    assert "has no value" in hotlap(f"{moderate} user_waiting", exits=2)
    assert "cannot be empty" in hotlap(f"{moderate} all=0 --user", "", exits=2)
    for line in ("problems", "problems add", "submit kernel.py --no-wait", "status 1"):
        assert "No cpu worker is live: 1 is offline." in hotlap(line)
    assert "starts again at 00:00 UTC" in hotlap("submit kernel.py", exits=2)
    assert "Submissions a day 1 1 0" in hotlap("quota")
    with Client() as client:
        assert client.quotas().allowances[0].meters[1].is_spent
    assert "paused since" in hotlap(f"moderate pause dispatch --site {site.url} {olga}")


def test_ctrl_c_leaves_the_submission_running(ada):
    command = [sys.executable, "-m", "hotlap_cli", "status", str(ada.submit()), "--wait"]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert "No cpu worker has joined" in process.stderr.readline()
        os.kill(process.pid, signal.SIGINT)
        assert "hotlap status 1 --wait" in process.stderr.read()
    assert (process.returncode, ada.state(1)["status"]) == (130, "queued")


def test_the_python_client_gives_typed_replies(site, ada):
    worker = site.worker()
    with Client() as client:
        assert [one.slug for one in client.problems()] == ["add"]
        starter = client.starter("add", client.problem("add").starters[0])
        first = client.submit({"submission.py": starter}, problem="add", hardware="cpu")
        states = client.follow(first)
        assert next(states).queue.position == 1
        worker.judge(timed(2e-3))
        assert list(states)[-1].report.verdict is Verdict.PASSED
        second = client.submit("kernel.py")
        worker.judge(timed(1e-3, downloads=[Download.of("a/b.txt", "text")]))
        assert client.wait(second).standing.rank == 1
        assert client.download(second, "a/b.txt") == b"text"
        assert client.compare(second).score.percent == pytest.approx(-50)
        assert client.board("add", "cpu").own.runs == 2
        third = client.submit({"again.zip": client.source(second)})
        assert client.cancel(third).has_ended
        assert [one.id for one in client.submissions(problem="add")] == [third, second, first]
        with pytest.raises(RefusedError) as refused:
            client.submission(99)
        assert (refused.value.status, refused.value.code) == (404, "unknown_submission")
