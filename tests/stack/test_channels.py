"""The web, the API, Discord and the popcorn routes, on one `hotlap up` with a real worker."""

import re

import psutil
import pytest

from hotlap_app import admin
from tests.app.support import PASSWORD, Browser, Client
from tests.discord_stand_in import BOT_TOKEN, RECORDS, Upload
from tests.stack.harness import RIGHT, WRONG, Competitor, brief_vectoradd, eventually, hotlap

CHANNELS = ("web", "api", "discord", "popcorn")


@pytest.fixture(scope="module")
def discord_commands(up, discord):
    registered = hotlap("discord", "register", **discord.environment)
    assert registered.returncode == 0, registered.stderr


def number_in(text):
    return int(re.search(r"/submissions/(\d+)", text)[1])


@pytest.mark.usefixtures("discord_commands")
def test_the_same_files_get_the_same_verdict_and_board_on_every_channel(up, discord):
    admin.publish_problem(up.database_url, brief_vectoradd(slug := "channels"))
    token = discord.run("by-discord", "leaderboard token").says("hl_").split("```")[1].strip()
    api, popcorn_user = up.user("by-api"), up.user("by-popcorn")
    with Browser(up.url) as web, Client(f"{up.url}/popcorn") as popcorn:
        web.form("/signup", name="by-web", password=PASSWORD)
        popcorn.headers["X-Popcorn-Cli-Id"] = popcorn_user.token
        users = [up.user("by-web"), api, Competitor(up.url, token), popcorn_user]
        for path, verdict in ((WRONG, "wrong_answer"), (RIGHT, "passed")):
            file = ("submission.py", path.read_bytes())
            form = {"files": [("files", file)], "hardware": "cpu", "mode": "ranked"}
            options = {"script": Upload(*file), "leaderboard_name": slug, "gpu": "cpu"}
            message = discord.run("by-discord", "leaderboard submit ranked", **options)
            ids = [
                number_in(web.form(f"/problems/{slug}/submit", **form).headers["Location"]),
                api.submit(dict([file]), problem=slug),
                number_in(message.says("/submissions/")),
                popcorn.post(f"/submission/{slug}/cpu/leaderboard", files={"file": file}).json()["details"][
                    "id"
                ],
            ]
            reports = [user.report(number) for user, number in zip(users, ids, strict=True)]
            assert [report["verdict"] for report in reports] == [verdict] * 4
            assert (
                len(up.query("SELECT DISTINCT bundle_digest FROM submissions WHERE id = ANY(%s)", ids)) == 1
            )

            words = verdict.replace("_", " ")
            assert words in web.get(f"/submissions/{ids[0]}").text.lower()
            message.says(f"**{words.capitalize()}**")
            runs = popcorn.get(f"/user/submissions/{ids[3]}").json()["runs"]
            assert all(run["passed"] for run in runs) == (verdict == "passed")
            assert reports[3]["score"] in [run["score"] for run in runs]

        board = api.board(slug)
        assert {entry["name"]: (entry["submission_id"], entry["score"]) for entry in board} == {
            f"by-{channel}": (number, report["score"])
            for channel, number, report in zip(CHANNELS, ids, reports, strict=True)
        }
        order = [entry["name"] for entry in board]
        shown = [
            web.get(f"/problems/{slug}").text.partition("<tbody")[2],
            discord.run("by-discord", "leaderboard show", leaderboard_name=slug).says("4 entries"),
        ]
    for text in shown:
        assert list(dict.fromkeys(re.findall(rf"by-(?:{'|'.join(CHANNELS)})\b", text))) == order
    eventually(
        lambda: any(f"/problems/{slug}/board?" in one.content for one in discord.channels[RECORDS]),
        "a record",
    )


def test_the_bots_secrets_reach_no_worker_and_no_log(up):
    assert up.url
    holders = [
        child for child in psutil.Process(up.process.pid).children() if BOT_TOKEN in str(child.environ())
    ]
    assert holders == [up.child("hotlap_cli.operate.serve")]
    assert BOT_TOKEN not in up.output
    assert "interaction-token" not in up.output


@pytest.mark.extras
@pytest.mark.usefixtures("discord_commands")
def test_a_result_arrives_though_the_site_is_killed_during_the_download(up, discord):
    discord.files_flow.clear()
    discord.requests.clear()
    options = {
        "script": Upload("kernel.py", RIGHT.read_bytes()),
        "leaderboard_name": "vectoradd",
        "gpu": "cpu",
    }
    message = discord.run("survivor", "leaderboard submit test", **options)
    eventually(lambda: any(method == "GET" for method, *_ in discord.requests), "the download")
    up.child("hotlap_cli.operate.serve").kill()
    discord.files_flow.set()
    message.says("**Passed**")
    assert up.query(
        "SELECT count(*) FROM submissions JOIN users u ON u.id = user_id WHERE name = 'survivor'"
    ) == [1]


@pytest.mark.extras
def test_a_wrong_setting_stops_the_start_with_its_name(tmp_path, discord):
    result = hotlap("up", "--data-dir", tmp_path, "--port", "0", "--device", "none", **discord.environment)
    assert result.returncode == 1
    assert "needs HOTLAP_PUBLIC_URL" in result.stderr
    assert "Traceback" not in result.stderr
