"""A problem's page: its task, the upload form and the leaders."""

from fastapi import APIRouter, Request, Response

from hotlap_app.jobs.eligibility import WorkerPool
from hotlap_app.models.problems import ProblemVersion
from hotlap_app.problems import access, content, starters
from hotlap_app.web.boards import display
from hotlap_app.web.boards.pages import board_page
from hotlap_app.web.common.attachments import attachment
from hotlap_app.web.common.dependencies import Db
from hotlap_app.web.common.templates import render
from hotlap_app.web.common.visitor import AnyVisitor
from hotlap_app.web.submissions.form import upload_form
from hotlap_protocol.problem import Manifest

router = APIRouter(include_in_schema=False)


@router.get("/problems/{slug}")
def problem_page(
    request: Request, slug: str, visitor: AnyVisitor, db: Db, choice: display.Choice
) -> Response:
    if choice.page > 1:
        return board_page(request, slug, db, choice)
    shown = display.shown(db, visitor.user, slug, choice, whole=False)
    problem = shown["problem"] = db.get_one(ProblemVersion, shown["problem"].id)  # to load its statement
    pool = WorkerPool.read(db)
    form = upload_form(db, problem)
    return render(
        request,
        "problems/problem.html",
        has_checker=content.has_checker(db, problem),
        languages={name: _allowed(problem.manifest, pool.languages(name)) for name in form.hardware_choices},
        form=form,
        **shown,
    )


@router.get("/problems/{slug}/starters/{path:path}")
def download_starter(
    slug: str, path: str, visitor: AnyVisitor, db: Db, version: int | None = None
) -> Response:
    return attachment(path, starters.download(db, access.problem(db, visitor.user, slug, version), path))


def _allowed(manifest: Manifest, languages: list[str]) -> list[str] | None:
    """None where the hardware has no worker."""
    return [name for name in languages if name in (manifest.languages or languages)] if languages else None
