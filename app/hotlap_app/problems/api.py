"""Reading problems. No token is needed for one that is open to all."""

from fastapi import APIRouter, Response
from pydantic import BaseModel

from hotlap_app.accounts.callers import AnyCaller
from hotlap_app.competitions import access, rules
from hotlap_app.problems import service, starters
from hotlap_app.problems.figures import Yardstick
from hotlap_app.problems.models import ProblemVersion
from hotlap_app.web.dependencies import Db
from hotlap_protocol.problem import Manifest

router = APIRouter(prefix="/api/v1", tags=["problems"])


class ProblemSummary(BaseModel):
    """`hardware` holds the site's types that it runs on."""

    slug: str
    title: str
    version: int
    hardware: list[str]


class ProblemView(ProblemSummary):
    """The manifest has no secret or held-out cases. `reference_scores` are in seconds, by hardware type."""

    versions: list[int]
    current_version: int
    statement: str
    manifest: Manifest
    starters: list[str]
    reference_scores: dict[str, float | None]


@router.get("/problems")
def list_problems(user: AnyCaller, db: Db) -> list[ProblemSummary]:
    return [_summary(db, version) for version in access.current_versions(db, user)]


@router.get("/problems/{slug}")
def get_problem(slug: str, user: AnyCaller, db: Db, version: int | None = None) -> ProblemView:
    problem = access.problem(db, user, slug, version)
    summary = _summary(db, problem)
    return ProblemView(
        **dict(summary),
        versions=list(service.released_numbers(db, problem)),
        current_version=service.current_number(db, problem),
        statement=problem.statement,
        manifest=problem.manifest.model_copy(update={"secret": (), "held_out": ()}),
        starters=[starter.download_name for starter in starters.of(db, problem)],
        reference_scores={
            name: Yardstick.read(db, problem, name).measured.reference_score for name in summary.hardware
        },
    )


@router.get("/problems/{slug}/starters/{path:path}", response_class=Response)
def get_starter(slug: str, path: str, user: AnyCaller, db: Db, version: int | None = None) -> Response:
    return starters.download(db, access.problem(db, user, slug, version), path)


def _summary(db: Db, version: ProblemVersion) -> ProblemSummary:
    manifest = version.manifest
    return ProblemSummary(
        slug=manifest.slug,
        title=manifest.title,
        version=version.number,
        hardware=rules.offered(db, version),
    )
