"""What a competition changes about one of its problems."""

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from hotlap_app.core.errors import HotlapError
from hotlap_app.models.competitions import CompetitionProblem
from hotlap_app.models.problems import ProblemVersion
from hotlap_app.problems import hardware as hardware_types
from hotlap_protocol.hardware import ANY_GPU

_NAMED = select(CompetitionProblem).where(CompetitionProblem.slug == bindparam("slug"))


def find(db: Session, slug: str) -> CompetitionProblem | None:
    """Read afresh, since the caller may just have waited for a lock."""
    return db.scalar(_NAMED, {"slug": slug}, execution_options={"populate_existing": True})


def offered(db: Session, version: ProblemVersion) -> list[str]:
    """The hardware types that take uploads."""
    problem = find(db, version.manifest.slug)
    names = hardware_types.offered(hardware_types.known(db), version.manifest)
    return [name for name in names if problem is None or problem.allows(name)]


def scores_on(problem: CompetitionProblem, version: ProblemVersion, hardware: str) -> bool:
    """A board outlives its hardware's place in the competition, or in the problem."""
    return problem.allows(hardware) and version.manifest.allows(hardware)


def require_hardware(problem: CompetitionProblem, hardware: str) -> None:
    if not problem.allows(hardware):
        choices = ("any GPU" if name.lower() == ANY_GPU else name for name in problem.hardware)
        raise HotlapError(
            f"In {problem.competition.title}, {problem.slug} does not run on the hardware {hardware}. "
            f"Choose one of: {', '.join(choices)}.",
            code="unsupported_hardware",
        )
