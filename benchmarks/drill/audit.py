"""What must hold at the end. Each check yields a sentence for every case in which it does not."""

import io
import json
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from benchmarks.drill.balancer import Call
from benchmarks.drill.stack import SLUG, Stack
from benchmarks.drill.uploads import Competitors, Upload
from hotlap_client import Client
from hotlap_protocol.replies.submissions import SubmissionState
from hotlap_protocol.report import Verdict


@dataclass
class Evidence:
    stack: Stack
    competitors: Competitors
    calls: Sequence[Call]

    @cached_property
    def states(self) -> list[tuple[Upload, SubmissionState]]:
        clients = self.competitors.clients
        return [(one, clients[one.user].submission(one.id)) for one in self.competitors.uploads]

    @cached_property
    def acceptances(self) -> dict[str | None, list[Call]]:
        """Every 202 by its key, also those that no competitor saw."""
        found = defaultdict(list)
        for call in self.calls:
            if call.status == 202:
                found[call.key].append(call)
        return found


def one_submission(seen: Evidence) -> Iterator[str]:
    """Every 202 for a key names the same submission, it holds what was sent, and there are no others"""
    for upload in seen.competitors.uploads:
        if (ids := {json.loads(call.reply)["id"] for call in seen.acceptances[upload.key]}) != {upload.id}:
            yield f"{upload.key} was accepted as {ids}."
        with zipfile.ZipFile(io.BytesIO(seen.competitors.clients[upload.user].source(upload.id))) as stored:
            if stored.read("submission.py").decode() != upload.source:
                yield f"Submission {upload.id} does not hold the source of {upload.key}."
    stored_ids = {row.id for row in seen.stack.sql("SELECT id FROM submissions WHERE competition_id IS NULL")}
    for stray in stored_ids - {upload.id for upload in seen.competitors.uploads}:
        yield f"Submission {stray} is stored, and no upload was accepted as it."


def one_result(seen: Evidence) -> Iterator[str]:
    """Each has exactly one job and one result"""
    pairs = "SELECT submission_id, evaluations.id FROM jobs LEFT JOIN evaluations ON job_id = jobs.id"
    results = defaultdict(list)
    for submission_id, result in seen.stack.sql(pairs):
        results[submission_id].append(result)
    for upload, state in seen.states:
        if len(results[upload.id]) != 1 or None in results[upload.id] or state.status != "done":
            yield f"Submission {upload.id} is {state.status}, with the results {results[upload.id]}."


def right_result(seen: Evidence) -> Iterator[str]:
    """Its verdict is the one that its code earns, and its score the one that its last worker sent"""
    sent = {}
    for call in seen.calls:
        if call.kind == "report":
            body = json.loads(call.body)
            sent[int(call.path.split("/")[-2]), body["attempt"]] = body["report"]
    jobs = seen.stack.sql("SELECT submission_id, id, attempt FROM jobs")
    last = {job.submission_id: sent.get((job.id, job.attempt), {}) for job in jobs}
    for upload, state in seen.states:
        if (report := state.report) is None or report.verdict is not upload.verdict:
            ending = f"{report.verdict} ({report.message})" if report else None
            yield f"Submission {upload.id} ended as {ending}, not {upload.verdict}."
        elif report.score != last[upload.id].get("score"):
            yield f"Submission {upload.id} has a score that its last worker did not send."
        elif upload.verdict is Verdict.RUNTIME_ERROR and upload.key not in report.message.split():
            yield f"Submission {upload.id} has another's error: {report.message}"


def original_time(seen: Evidence) -> Iterator[str]:
    """Its upload time lies between its first sending and its first 202"""
    for upload, state in seen.states:
        first = min(call.answered_at for call in seen.acceptances[upload.key] if call.answered_at)
        if not (upload.sent_at and upload.sent_at <= state.submitted_at <= first):
            yield f"Submission {upload.id} is dated {state.submitted_at}, not {upload.sent_at} to {first}."


def no_bystanders(seen: Evidence) -> Iterator[str]:
    """It used a try only where its own worker was killed or frozen"""
    used = dict(seen.stack.sql("SELECT submission_id, failures FROM jobs"))
    for upload in seen.competitors.uploads:
        if used.get(upload.id) != upload.tries_lost:
            attempts = [attempt[:2] for attempt in seen.stack.attempts(upload.id)]
            yield f"Submission {upload.id} should have lost {upload.tries_lost} tries: {attempts}."


def boards_agree(seen: Evidence) -> Iterator[str]:
    """The board of every site process has each competitor's best result, in order"""
    scored = [(state.report.score, one.id, one.user) for one, state in seen.states if state.report]
    best: dict[str, tuple[str, float, int]] = {}
    for score, submission_id, user in sorted(one for one in scored if one[0] is not None):
        best.setdefault(user, (user, score, submission_id))
    for site in seen.stack.sites:
        with Client(site.url, "") as client:
            shown = [(one.name, one.score, one.submission_id) for one in client.board(SLUG, "cpu").entries]
        if shown != list(best.values()):
            yield f"The board of {site.name} is {shown}, not {list(best.values())}."


def no_crashes(seen: Evidence) -> Iterator[str]:
    """No upload and no worker's call was answered with a 500"""
    for kind, count in Counter(call.kind for call in seen.calls if call.status == 500).items():
        yield f"{count} calls to {kind} were answered with a 500."


CHECKS: list[Callable[[Evidence], Iterator[str]]] = [
    *(one_submission, one_result, right_result, original_time, no_bystanders, boards_agree, no_crashes)
]
