"""Setting up and running a competition in a browser."""

from collections.abc import Mapping
from typing import Annotated

from fastapi import APIRouter, Depends, File, Form, Request, Response, UploadFile
from fastapi.responses import RedirectResponse
from sqlalchemy import select
from sqlalchemy.orm import Session

from hotlap_app.core.errors import HotlapError
from hotlap_app.models.accounts import User
from hotlap_app.models.competitions import Competition, CompetitionProblem
from hotlap_app.problems import access
from hotlap_app.web.common.addresses import public_url
from hotlap_app.web.common.dependencies import Db
from hotlap_app.web.common.templates import render
from hotlap_app.web.common.uploads import read_files
from hotlap_app.web.common.visitor import CSRF_CHECK, Organizer
from hotlap_app.web.competitions import form
from hotlap_app.workflows.competitions import closing, invitations, setup, summaries, teams
from hotlap_app.workflows.moderation.results import count_to_review
from hotlap_protocol.competition import CompetitionError, read_competition, time_zones

router = APIRouter(prefix="/organize", include_in_schema=False)

Field = Annotated[str, Form()]


def _competition(slug: str, organizer: Organizer, db: Db) -> Competition:
    return access.competition(db, organizer, slug)


Managed = Annotated[Competition, Depends(_competition)]


@router.get("")
def home(organizer: Organizer) -> Response:
    return RedirectResponse("/organize/competitions", 303)


@router.get("/competitions")
def competition_list(request: Request, organizer: Organizer, db: Db) -> Response:
    return _list(request, db, organizer)


@router.post("/competitions", dependencies=[CSRF_CHECK])
def create_from_file(
    request: Request, organizer: Organizer, db: Db, files: Annotated[list[UploadFile] | None, File()] = None
) -> Response:
    try:
        for name, content in read_files(files):
            return _back(setup.create(db, organizer, read_competition(content, name)))
        raise HotlapError("Choose a competition file first.")
    except (HotlapError, CompetitionError) as error:
        db.rollback()
        return _list(request, db, organizer, error)


@router.get("/new-competition")
def blank_form(request: Request, organizer: Organizer, db: Db) -> Response:
    return _form(request, db, organizer, None, form.BLANK)


@router.post("/new-competition", dependencies=[CSRF_CHECK])
def create(request: Request, organizer: Organizer, db: Db, typed: form.Typed) -> Response:
    try:
        return _back(setup.create(db, organizer, form.spec_from(typed)))
    except HotlapError as error:
        db.rollback()
        return _form(request, db, organizer, None, typed, error)


@router.get("/competitions/{slug}")
def manage(request: Request, competition: Managed, organizer: Organizer, db: Db) -> Response:
    return render(
        request,
        "organize/competition.html",
        competition=summaries.detail(db, organizer, competition),
        to_review=count_to_review(db),
        site=public_url(request),
    )


@router.get("/competitions/{slug}/edit")
def filled_form(request: Request, competition: Managed, organizer: Organizer, db: Db) -> Response:
    return _form(request, db, organizer, competition, form.fields_of(setup.spec_of(competition)))


@router.post("/competitions/{slug}/edit", dependencies=[CSRF_CHECK])
def change(
    request: Request, competition: Managed, organizer: Organizer, db: Db, typed: form.Typed
) -> Response:
    try:
        spec = form.spec_from(typed | {"slug": competition.slug}, setup.spec_of(competition))
        setup.change(db, organizer, competition, spec, reopen="reopen" in typed)
    except HotlapError as error:
        db.rollback()
        return _form(request, db, organizer, competition, typed, error)
    return _back(competition)


@router.post("/competitions/{slug}/end", dependencies=[CSRF_CHECK])
def end(competition: Managed, organizer: Organizer, db: Db) -> Response:
    setup.end_now(db, organizer, competition)
    return _back(competition)


@router.post("/competitions/{slug}/delete", dependencies=[CSRF_CHECK])
def delete(competition: Managed, organizer: Organizer, db: Db) -> Response:
    setup.remove(db, organizer, competition)
    return RedirectResponse("/organize/competitions", 303)


@router.post("/competitions/{slug}/code", dependencies=[CSRF_CHECK])
def open_or_hide_code(
    competition: Managed, organizer: Organizer, db: Db, is_open: Annotated[bool, Form()] = False
) -> Response:
    setup.set_code_open(db, organizer, competition, is_open)
    return _back(competition, "#code")


@router.post("/competitions/{slug}/invite", dependencies=[CSRF_CHECK])
def invite(competition: Managed, organizer: Organizer, db: Db, names: Field = "") -> Response:
    invitations.invite(db, organizer, competition, names.replace(",", " ").split())
    return _back(competition, "#invitations")


@router.post("/competitions/{slug}/uninvite", dependencies=[CSRF_CHECK])
def withdraw_invitation(competition: Managed, organizer: Organizer, db: Db, name: Field = "") -> Response:
    invitations.withdraw(db, organizer, competition, name)
    return _back(competition, "#invitations")


@router.post("/competitions/{slug}/invitation-code", dependencies=[CSRF_CHECK])
def renew_invitation_code(competition: Managed, organizer: Organizer, db: Db) -> Response:
    invitations.renew_code(db, organizer, competition)
    return _back(competition, "#invitations")


@router.post("/competitions/{slug}/remove-member", dependencies=[CSRF_CHECK])
def remove_from_team(
    competition: Managed, organizer: Organizer, db: Db, name: Field = "", reason: Field = ""
) -> Response:
    teams.remove_member(db, organizer, competition, name, reason)
    return _back(competition, "#teams")


@router.post("/competitions/{slug}/problems/{problem}/remeasure", dependencies=[CSRF_CHECK])
def measure_again(
    problem: str, competition: Managed, organizer: Organizer, db: Db, reason: Field = ""
) -> Response:
    closing.measure_again(db, organizer, competition.problem(problem), reason)
    return _back(competition, "#close")


@router.post("/competitions/{slug}/problems/{problem}/settle", dependencies=[CSRF_CHECK])
def settle_now(
    problem: str, competition: Managed, organizer: Organizer, db: Db, reason: Field = ""
) -> Response:
    closing.settle_now(db, organizer, competition.problem(problem), reason)
    return _back(competition, "#close")


def _back(competition: Competition, anchor: str = "") -> Response:
    return RedirectResponse(f"/organize/competitions/{competition.slug}{anchor}", 303)


def _list(request: Request, db: Session, organizer: User, error: Exception | None = None) -> Response:
    return render(
        request,
        "organize/competitions.html",
        status=getattr(error, "status", HotlapError.status) if error else 200,
        error=error,
        competitions=[summaries.summary(one) for one in access.competitions(db, organizer)],
        to_review=count_to_review(db),
    )


def _form(
    request: Request,
    db: Session,
    organizer: User,
    competition: Competition | None,
    fields: Mapping[str, str],
    error: HotlapError | None = None,
) -> Response:
    elsewhere = select(CompetitionProblem.slug).where(
        CompetitionProblem.competition_id != (competition.id if competition else 0)
    )
    taken = set(db.scalars(elsewhere))
    titles = {one.manifest.slug: one.manifest.title for one in access.current_versions(db, organizer)}
    slugs = dict.fromkeys([*form.chosen_in(fields), *(slug for slug in titles if slug not in taken)])
    return render(
        request,
        "organize/competition_form.html",
        status=error.status if error else 200,
        error=error,
        competition=competition,
        fields=fields,
        problems={slug: titles.get(slug) for slug in slugs},
        zones=time_zones(),
    )
