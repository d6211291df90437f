"""A competition on a test's site, whose clock the test moves."""

from datetime import UTC, datetime, timedelta

from hotlap_app.workflows.competitions import closing
from tests.app.support import passed, refusal

CUP = "/api/v1/competitions/cup"


def hours(count):
    return (datetime.now(UTC) + timedelta(hours=count)).isoformat()


def code(name):
    return {"submission.py": f"def custom_kernel(data):\n    return {name}(data)\n".encode()}


class Cup:
    """It ends in two hours and counts the CPU beside GPUs, unless `settings` say otherwise."""

    def __init__(self, site, **settings):
        self.site, self.organizer, self.worker = site, site.organizer_api(), site.worker()
        self.stranger = site.api()
        spec = {"slug": "cup", "title": "The Cup", "deadline": hours(2), "problems": ["add"]}
        spec |= {"hardware": ["cpu", "gpu"]} | settings
        reply = self.organizer.post("/api/v1/competitions", json=spec, params={"confirm": True})
        assert reply.status_code == 201, reply.text

    def enter(self, competitor, score, name="kernel", **upload):
        submission = competitor.submit(upload.pop("files", code(name)), **upload)
        self.worker.judge(passed(score) if isinstance(score, int | float) else score)
        return submission

    def travel(self, count):
        """Let `count` hours pass, by moving all that is stored back."""
        columns = {
            "competitions": ("opens", '"freeze"', "deadline"),
            "competition_problems": ("own_opens", "own_freeze", "own_deadline"),
            "submissions": ("created_at",),
        }
        updates = (
            f"UPDATE {table} SET "
            + ", ".join(f"{name} = {name} - interval '{count} hours'" for name in names)
            for table, names in columns.items()
        )
        self.site.sql("; ".join(updates))

    def change(self, reopen=False, **settings):
        """The organizer confirms what the site asks, but discards final standings only with `reopen`."""
        reply = self.propose({"reopen": reopen}, **settings)
        is_asked = reply.status_code == 409 and refusal(reply)[1] == "confirmation_needed"
        return self.propose({"confirm": True}, **settings) if is_asked else reply

    def propose(self, params=None, **settings):
        return self.organizer.put(CUP, json=self.managed()["spec"] | settings, params=params)

    def managed(self):
        return self.organizer.get(CUP).raise_for_status().json()["management"]

    def sweep(self):
        with self.site.transaction() as db:
            for slug in closing.due(db):
                closing.advance(db, slug)

    def close(self, results):
        """Judge the final runs until nothing more happens. Return the submissions of each series."""
        series = []
        while True:
            self.sweep()
            runs = []
            while job := self.worker.claim():
                result = results[job.submission_id]
                result = result.pop(0) if isinstance(result, list) else result
                report = passed(result) if isinstance(result, int | float) else result
                assert self.worker.tell("report", job, report=report) == 204
                runs.append(job.submission_id)
            if not runs:
                return series
            series.append(runs)

    def board(self, viewer=None, slug="add", **query):
        path = f"/api/v1/problems/{slug}/leaderboard"
        return (
            (viewer or self.stranger).get(path, params={"hardware": "cpu"} | query).raise_for_status().json()
        )

    def rows(self, viewer=None, **query):
        return [(entry["name"], entry["score"]) for entry in self.board(viewer, **query)["entries"]]

    def points(self, viewer=None):
        standings = (viewer or self.stranger).get(f"{CUP}/standings").raise_for_status().json()
        return [(row["name"], round(row["points"], 2)) for row in standings["entries"]]

    def decide(self, path, reason="As the rules say.", **more):
        return self.organizer.post(f"/api/v1/{path}", json={"reason": reason} | more)

    def team(self, name, *members):
        team = members[0].post(f"{CUP}/team", json={"name": name}).raise_for_status().json()["team"]
        for member in members[1:]:
            member.post(f"{CUP}/team/join", json={"code": team["code"]}).raise_for_status()
        return team["code"]


def reason(competitor, submission):
    return competitor.state(submission)["standing"]["reason"]
