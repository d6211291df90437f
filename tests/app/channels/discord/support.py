import re

from tests.app.support import CODE, eventually
from tests.discord_stand_in import Upload

PUBLIC_URL = "https://hotlap.test"
SCRIPT = Upload("kernel.py", CODE)


def bot_settings(discord):
    return discord.settings | {"public_url": PUBLIC_URL, "discord_poll_seconds": 0.04}


def send(discord, name="ada", mode="ranked", **options):
    options = {"script": SCRIPT, "leaderboard_name": "add", "gpu": "cpu"} | options
    given = {key: value for key, value in options.items() if value is not None}
    return discord.run(name, f"leaderboard submit {mode}", **given)


def number_in(message):
    return int(re.search(r"Submission (\d+)", message.says("Submission "))[1])


def enter(discord, worker, name, report, **options):
    """Submit, judge, and wait for the result."""
    message = send(discord, name, **options)
    message.says("Queued")
    worker.judge(report)
    eventually(lambda: not re.search("Queued|Running", message.content))
    return message


def settled(site):
    """Wait until nothing is owed."""
    owed = "SELECT 1 FROM {} WHERE ended_at IS NULL"
    eventually(
        lambda: not site.sql(" UNION ".join(map(owed.format, ("discord_replies", "discord_announcements"))))
    )


def let_minutes_pass(site, discord, minutes):
    site.sql(f"UPDATE discord_replies SET created_at = created_at - interval '{minutes} minutes'")
    discord.ahead += minutes * 60
