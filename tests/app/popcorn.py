"""popcorn-cli's side of the wire. It reads replies as strictly as that client does."""

import json

from tests.app.support import CODE, Client


class ExitError(Exception):
    """The client would print this, and exit with 1."""


class Popcorn(Client):
    def __init__(self, site, api=None, admin=False):
        token = api and api.headers["Authorization"].removeprefix("Bearer ")
        super().__init__(f"{site.url}/popcorn", token if admin else None)
        if token and not admin:
            self.headers["X-Popcorn-Cli-Id"] = token
        site.clients.append(self)

    def call(self, method, path, **options):
        reply = self.request(method, path, **options)
        if not reply.is_success:
            raise ExitError(f"{reply.status_code}: " + reply.json()["detail"])
        return reply.json()

    def submit(self, mode="leaderboard", board="add", gpu="cpu", file=("submission.py", CODE)):
        accepted = self.call("POST", f"/submission/{board}/{gpu}/{mode}", files={"file": file})
        assert type(accepted["details"]["id"]) is int
        return accepted["details"]["id"]

    def poll(self, submission):
        """None where the client would go on waiting."""
        state = self.call("GET", f"/user/submissions/{submission}")
        if state["job"]["status"] in ("failed", "timed_out", "hacked"):
            raise ExitError(f"{state['job']['status']}: " + state["job"]["error"])
        return state if state["done"] else None

    def events(self, mode, board="add", gpu="cpu"):
        with self.stream("POST", f"/{board}/{gpu}/{mode}", files={"file": ("a.py", CODE)}) as reply:
            assert reply.headers["Content-Type"].startswith("text/event-stream")
            unread = ""
            for chunk in reply.iter_bytes():
                *blocks, unread = (unread + chunk.decode("ascii")).split("\n\n")
                for block in blocks:
                    fields = dict(line.split(":", 1) for line in block.split("\n"))
                    if {"event", "data"} <= fields.keys():
                        yield fields["event"].strip(), json.loads(fields["data"])
