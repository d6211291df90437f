"""What the upload form offers. It appears on a problem's page and on a page of its own."""

import secrets
from dataclasses import dataclass

from sqlalchemy.orm import Session

from hotlap_app.competitions import rules
from hotlap_app.problems.models import ProblemVersion
from hotlap_protocol.intake.limits import MAX_UPLOAD_BYTES, MIB


@dataclass(frozen=True)
class UploadForm:
    slug: str
    hardware_choices: list[str]
    nonce: str
    """New each time the form is shown, so that a double click submits once."""
    is_practice: bool
    """Whether the problem's deadline has passed."""
    max_mib: int = MAX_UPLOAD_BYTES // MIB


def upload_form(db: Session, problem: ProblemVersion) -> UploadForm:
    choices = rules.offered(db, problem)
    contest = rules.contest_of(db, problem.manifest.slug)
    return UploadForm(
        problem.manifest.slug, choices, secrets.token_hex(16), bool(contest and contest.is_over)
    )
