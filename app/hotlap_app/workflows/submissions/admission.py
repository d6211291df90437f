"""Letting a new submission into the queue, or refusing it at once."""

from sqlalchemy.orm import Session

from hotlap_app.core.errors import HotlapError
from hotlap_app.jobs.eligibility import Fleet
from hotlap_app.jobs.queue import enqueue
from hotlap_app.models.job_requirements import Needs, needs_of
from hotlap_app.models.problems import ProblemVersion
from hotlap_app.models.submissions import Submission
from hotlap_protocol.bundle import ENTRY_NAME, Bundle
from hotlap_protocol.config import ConfigError, read_config
from hotlap_protocol.hardware import device_kind
from hotlap_protocol.problem import Manifest
from hotlap_protocol.report import Mode
from hotlap_protocol.rules import language_refusal


def enter(
    db: Session,
    submission: Submission,
    version: ProblemVersion,
    files: Bundle,
    asks: tuple[Needs, Needs] | None = None,
) -> None:
    """Only for a new one, so that a repeat uses no quota. `asks` is its `needs_of`, if that is known."""
    fleet = Fleet.read(db)
    needs = admit(db, version.manifest, submission.hardware, submission.mode, files, fleet, asks)
    enqueue(db, submission, version, needs, fleet)


def admit(
    db: Session,
    manifest: Manifest,
    hardware: str,
    mode: Mode,
    submission: Bundle,
    fleet: Fleet | None = None,
    asks: tuple[Needs, Needs] | None = None,
) -> Needs:
    """Refuse what could never be judged. Return what its job will ask of the workers."""
    if refusal := language_refusal(manifest, submission):
        raise HotlapError(refusal, code="language_not_allowed")
    config = read_config(submission)
    if submission.entry is None and config.launch is None and manifest.solve is None:
        raise HotlapError(
            f"{manifest.slug} declares no solve function, so it needs a Python entry. "
            f"Add a {ENTRY_NAME} that loads your sources with hotlap.load.",
            code="no_native_form",
        )
    if mode is Mode.TUNE:
        try:
            config.require_tune()
        except ConfigError as error:
            raise HotlapError(str(error), code="nothing_to_tune") from error
    fleet = fleet or Fleet.read(db)
    at_most, at_least = asks or needs_of(submission, mode, device_kind(hardware))
    if fleet.can_judge(hardware, at_most):
        return at_most
    if obstacle := fleet.obstacle(hardware, at_least):
        raise HotlapError(obstacle, code="no_capable_worker")
    return at_least
