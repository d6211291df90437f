"""The list of problems, and each problem with its board."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from hotlap_app.accounts.visitor import AnyVisitor
from hotlap_app.boards import service as boards
from hotlap_app.boards.models import Kind
from hotlap_app.competitions import access, rules
from hotlap_app.jobs.fleet import Fleet
from hotlap_app.problems import content, starters
from hotlap_app.problems import service as problems
from hotlap_app.submissions.form import upload_form
from hotlap_app.web.dependencies import Db
from hotlap_app.web.templates import render
from hotlap_app.workers import hardware as hardware_types
from hotlap_protocol.problem import Manifest

router = APIRouter(include_in_schema=False)

PAGE_SIZE = 50


@router.get("/")
def problem_list(request: Request, visitor: AnyVisitor, db: Db) -> Response:
    listed = [
        (
            version.manifest,
            [
                boards.read(db, version, name, viewer=visitor.user, limit=1)
                for name in rules.offered(db, version)
            ],
        )
        for version in access.current_versions(db, visitor.user)
    ]
    return render(request, "problems/list.html", problems=listed)


@router.get("/problems/{slug}")
def problem_page(
    request: Request,
    slug: str,
    visitor: AnyVisitor,
    db: Db,
    hardware: str | None = None,
    version: int | None = None,
    method: str | None = None,
    kind: Annotated[Kind | None, Query(alias="board")] = None,
    page: Annotated[int, Query(ge=1, le=1_000_000)] = 1,
) -> Response:
    problem = access.problem(db, visitor.user, slug, version)
    form = upload_form(db, problem)
    if hardware:
        hardware = hardware_types.resolve(db, problem.manifest, hardware)
    else:
        hardware = next(iter(form.hardware_choices), None)
    board = own = None
    if hardware:
        viewer, offset = visitor.user, (page - 1) * PAGE_SIZE
        board = boards.read(
            db, problem, hardware, viewer=viewer, kind=kind, method=method, offset=offset, limit=PAGE_SIZE
        )
        own = boards.best_of(db, viewer, problem, hardware, board.method, board.board) if viewer else None
    fleet = Fleet.read(db)
    return render(
        request,
        "problems/problem.html",
        problem=problem,
        current_version=problems.current_number(db, problem),
        earlier=[number for number in problems.released_numbers(db, problem) if number < problem.number],
        has_checker=content.has_checker(db, problem),
        starters=starters.of(db, problem),
        languages={name: _allowed(problem.manifest, fleet.languages(name)) for name in form.hardware_choices},
        form=form,
        board=board,
        own=own,
        page=page,
        has_more=board is not None and board.total > page * PAGE_SIZE,
    )


@router.get("/problems/{slug}/starters/{path:path}")
def download_starter(
    slug: str, path: str, visitor: AnyVisitor, db: Db, version: int | None = None
) -> Response:
    return starters.download(db, access.problem(db, visitor.user, slug, version), path)


def _allowed(manifest: Manifest, languages: list[str]) -> list[str] | None:
    """None where the hardware has no worker."""
    return [name for name in languages if name in (manifest.languages or languages)] if languages else None
