"""A batch on a site: uploads as far as its quotas allow, and results as they come."""

import re
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from functools import cache

from hotlap_client.errors import RefusedError
from hotlap_client.json_client import JsonClient
from hotlap_protocol.batch.entries import Entry, UnreadableError, batch_mode
from hotlap_protocol.batch.journal import Journal
from hotlap_protocol.batch.results import Result
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.intake import IntakeError
from hotlap_protocol.intake.limits import quote
from hotlap_protocol.problem import SLUG_PATTERN
from hotlap_protocol.replies.quotas import Allowances
from hotlap_protocol.replies.submissions import SubmissionState
from hotlap_protocol.report import Verdict

_MOST_UNFINISHED = 32
_PAUSE_SECONDS, _PAUSE_FOR_EACH = 0.5, 0.1
_LONGEST_WAIT_SECONDS = 60
"""An organizer may raise a quota long before it starts again."""
_THE_CODES_FAULT = {
    **dict.fromkeys(("invalid_upload", "too_large", "no_native_form"), Verdict.COMPILE_ERROR),
    "language_not_allowed": Verdict.RULE_VIOLATION,
}
_FOR_EVERY_UPLOAD = ("unauthenticated", "banned", "unknown_hardware", "disk_full")


@dataclass(frozen=True)
class _Upload:
    key: str
    entry: Entry


class SiteBatch:
    """`tell` gets each new reason why the batch waits."""

    def __init__(
        self, site: JsonClient, journal: Journal, hardware: str, mode: str, tell: Callable[[str], None]
    ) -> None:
        self._site = site
        self._journal = journal
        self._hardware = hardware
        self._mode = batch_mode(mode).value
        self._tell = tell
        self._told: set[str] = set()
        self._version = cache(lambda slug: site.problem(slug)["current_version"])
        self._unfinished: dict[int, _Upload] = {}
        self._not_before = 0.0

    def run(self, entries: Iterable[Entry]) -> Generator[Result, None, None]:
        for entry in entries:
            try:
                yield from self._send(entry)
            except IntakeError as error:
                yield Result.unrun(entry, Verdict.COMPILE_ERROR, str(error))
            except UnreadableError as error:
                yield Result.unrun(entry, Verdict.SYSTEM_ERROR, str(error))
        while self._unfinished:
            yield from self._collect()

    def _send(self, entry: Entry) -> Iterator[Result]:
        """Until the site has it, with the results that come meanwhile."""
        submission = entry.submission()
        while True:
            while len(self._unfinished) >= _MOST_UNFINISHED or time.monotonic() < self._not_before:
                yield from self._collect()
            try:
                result = self._upload(entry, submission)
            except RefusedError as error:
                if error.code in _FOR_EVERY_UPLOAD or self._is_never_lifted(error):
                    raise
                if error.status == 429:
                    self._wait_out(error)
                    continue
                verdict = _THE_CODES_FAULT.get(error.code, Verdict.SYSTEM_ERROR)
                result = Result.unrun(entry, verdict, error.message)
            yield from [result] if result else ()
            return

    def _upload(self, entry: Entry, submission: Bundle) -> Result | None:
        if not re.fullmatch(SLUG_PATTERN, entry.problem):
            reason = f"A site knows a problem by its slug, and {quote(entry.problem)} is none."
            return Result.unrun(entry, Verdict.SYSTEM_ERROR, f"{reason} `hotlap problems` lists them.")
        facts = self._site.url, self._version(entry.problem), submission.digest, self._hardware, self._mode
        key = self._journal.key(entry, *facts)
        if kept := self._journal.find(key):
            return kept
        files = {"submission.zip": submission.as_zip()}
        upload_key = self._journal.upload_key(key)
        number = self._site.submit(files, entry.problem, self._hardware, self._mode, upload_key)
        if number in self._unfinished:
            return Result.unrun(entry, Verdict.SYSTEM_ERROR, "An earlier entry has the same id and files.")
        self._unfinished[number] = _Upload(key, entry)
        return None

    def _collect(self) -> Iterator[Result]:
        time.sleep(max(_PAUSE_SECONDS, _PAUSE_FOR_EACH * len(self._unfinished)))
        for number, upload in list(self._unfinished.items()):
            state = SubmissionState.model_validate(self._site.submission(number))
            if state.has_ended:
                del self._unfinished[number]
                self._not_before = 0  # it may have made room
                yield self._journal.add(upload.key, _result(upload.entry, state))
            elif state.stall:
                self._tell_once(state.stall.cause, state.stall.message)

    def _wait_out(self, refusal: RefusedError) -> None:
        self._not_before = time.monotonic() + min(refusal.retry_after or 1, _LONGEST_WAIT_SECONDS)
        self._tell_once(refusal.code, f"{refusal.message} The batch waits for that.")

    def _is_never_lifted(self, refusal: RefusedError) -> bool:
        """A quota of 0."""
        if not refusal.code.startswith("quota_") or refusal.code in self._told:
            return False
        allowances = Allowances.model_validate(self._site.quotas()).allowances
        meters = (meter for allowance in allowances for meter in allowance.meters)
        return {meter.limit for meter in meters if refusal.code == f"quota_{meter.quota}"} == {0}

    def _tell_once(self, cause: str, text: str) -> None:
        if cause not in self._told:
            self._told.add(cause)
            self._tell(text)


def _result(entry: Entry, state: SubmissionState) -> Result:
    where = {"device": state.hardware, "submission": state.id}
    if state.report is None:
        return Result.unrun(entry, Verdict.SYSTEM_ERROR, "It was cancelled.").model_copy(update=where)
    score, speedup = state.report.score, state.figures and state.figures.speedup
    if score and not speedup:
        note = f"The site has not timed the reference on {state.hardware}."
        return Result.of(entry, state.report, None, note=note, is_final=False, **where)
    return Result.of(entry, state.report, score * speedup if score and speedup else None, **where)
