"""The competitor's calls, with the API's reply types."""

from collections import deque
from collections.abc import Iterator
from typing import Self

from hotlap_client import logins, submitting
from hotlap_client.connection import Connection, http_client, segment
from hotlap_client.submitting import Files
from hotlap_protocol.replies.boards import Leaderboard
from hotlap_protocol.replies.comparison import Comparison
from hotlap_protocol.replies.problems import ProblemSummary, ProblemView
from hotlap_protocol.replies.quotas import Allowances
from hotlap_protocol.replies.submissions import SubmissionList, SubmissionState, SubmissionSummary


class Client:
    """What is left out comes from the environment, and then from `hotlap login`.

    `patience` is how many seconds a call goes on trying while the site is away.
    """

    def __init__(
        self, site: str | None = None, token: str | None = None, *, patience: float | None = None
    ) -> None:
        url, token = logins.choose(site, token)
        self._http = http_client(url, token)
        self._site = Connection(self._http, url, patience)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def problems(self) -> list[ProblemSummary]:
        return [ProblemSummary.model_validate(problem) for problem in self._site.get("/problems")]

    def problem(self, slug: str) -> ProblemView:
        return ProblemView.model_validate(self._site.get(f"/problems/{segment(slug)}"))

    def starter(self, problem: str, name: str) -> bytes:
        return self._site.download(f"/problems/{segment(problem)}/starters/{segment(name)}")

    def submit(
        self,
        files: Files,
        *,
        problem: str = "",
        hardware: str = "",
        mode: str = "ranked",
        key: str | None = None,
    ) -> int:
        """Return its id. The files' `#!POPCORN` lines supply a problem or hardware that is left out."""
        return submitting.submit(self._site, files, problem, hardware, mode, key or submitting.new_key())

    def rank_best(self, submission_id: int, *, key: str | None = None) -> int:
        """Submit a tuned submission's best configuration for rank."""
        return submitting.rank_best(self._site, submission_id, key or submitting.new_key())

    def submission(self, submission_id: int) -> SubmissionState:
        return SubmissionState.model_validate(self._site.get(f"/submissions/{submission_id}"))

    def follow(self, submission_id: int) -> Iterator[SubmissionState]:
        """Each new state, up to the last."""
        return map(SubmissionState.model_validate, submitting.follow(self._site, submission_id))

    def wait(self, submission_id: int) -> SubmissionState:
        return deque(self.follow(submission_id), maxlen=1).pop()

    def cancel(self, submission_id: int) -> SubmissionState:
        return SubmissionState.model_validate(submitting.cancel(self._site, submission_id))

    def submissions(self, *, problem: str | None = None) -> Iterator[SubmissionSummary]:
        """All of yours, newest first."""
        before = None
        while True:
            reply = self._site.get("/me/submissions", params={"problem": problem, "before": before})
            page = SubmissionList.model_validate(reply)
            yield from page.submissions
            if (before := page.next_before) is None:
                return

    def quotas(self) -> Allowances:
        """What you and your teams have left today."""
        return Allowances.model_validate(self._site.get("/me/quotas"))

    def source(self, submission_id: int) -> bytes:
        """A zip."""
        return self._site.download(f"/submissions/{submission_id}/source.zip")

    def download(self, submission_id: int, name: str) -> bytes:
        """One of its report's `downloads`."""
        return self._site.download(f"/submissions/{submission_id}/downloads/{segment(name)}")

    def board(
        self,
        problem: str,
        hardware: str,
        *,
        language: str | None = None,
        board: str | None = None,
        version: int | None = None,
        method: str | None = None,
        offset: int = 0,
        limit: int = 100,
    ) -> Leaderboard:
        which = {"hardware": hardware, "language": language, "board": board, "version": version}
        path = f"/problems/{segment(problem)}/leaderboard"
        return Leaderboard.model_validate(
            self._site.get(path, params=which | {"method": method, "offset": offset, "limit": limit})
        )

    def compare(self, head: int, *, base: int | None = None) -> Comparison:
        """With no base, against your best other submission."""
        return Comparison.model_validate(
            self._site.get(f"/submissions/{head}/compare", params={"base": base})
        )
