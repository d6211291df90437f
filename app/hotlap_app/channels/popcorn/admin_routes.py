"""`popcorn-cli admin`, with an organizer's API token as POPCORN_ADMIN_TOKEN."""

from datetime import timedelta
from typing import Annotated

from fastapi import APIRouter, Body, Request
from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from hotlap_app.channels.popcorn import replies
from hotlap_app.channels.popcorn.replies import Json
from hotlap_app.channels.popcorn.routes import board_names
from hotlap_app.core.errors import ConflictError, HotlapError
from hotlap_app.models.accounts import User
from hotlap_app.models.competitions import Competition
from hotlap_app.models.jobs import Evaluation, Job
from hotlap_app.models.pauses import Activity
from hotlap_app.models.submissions import Submission
from hotlap_app.problems import access, audience, competition_rules, versions
from hotlap_app.web.common.addresses import public_url
from hotlap_app.web.common.callers import ApiOrganizer
from hotlap_app.web.common.dependencies import Db
from hotlap_app.workflows import pausing
from hotlap_app.workflows.competitions import invitations
from hotlap_app.workflows.moderation import results
from hotlap_app.workflows.submissions import deleting
from hotlap_app.workflows.submissions.accepting import job_of
from hotlap_protocol.competition import Access
from hotlap_protocol.report import Mode

router = APIRouter(prefix="/popcorn/admin", include_in_schema=False)
dispatch_router = APIRouter(prefix="/popcorn/dispatch/admin", include_in_schema=False)
"""The client's `stop` and `start` take no argument, so its address says that they mean dispatch."""

_OK = {"status": "ok"}


@router.post("/start")
def resume(organizer: ApiOrganizer, db: Db) -> Json:
    pausing.resume(db, organizer, Activity.INTAKE)
    return _OK | {"accepts_jobs": True}


@router.post("/stop")
def pause(organizer: ApiOrganizer, db: Db) -> Json:
    pausing.pause(db, organizer, Activity.INTAKE)
    return _OK | {"accepts_jobs": False}


@dispatch_router.post("/start")
def resume_dispatch(organizer: ApiOrganizer, db: Db) -> Json:
    pausing.resume(db, organizer, Activity.DISPATCH)
    return _OK | {"starts_jobs": True}


@dispatch_router.post("/stop")
def pause_dispatch(organizer: ApiOrganizer, db: Db) -> Json:
    pausing.pause(db, organizer, Activity.DISPATCH)
    return _OK | {"starts_jobs": False}


@router.get("/stats")
def count(organizer: ApiOrganizer, db: Db, last_day_only: bool = False) -> Json:
    when = [Submission.created_at > func.now() - timedelta(days=1)] if last_day_only else []
    jobs = (
        select().select_from(Job).join(Job.submission).outerjoin(Job.evaluation).where(Job.is_current, *when)
    )
    totals = db.execute(jobs.add_columns(func.count(), func.count(Submission.user_id.distinct()))).one()
    stats: Json = {"submissions": totals[0], "users": totals[1]}
    for column in (Job.status, Job.hardware, Submission.mode, Evaluation.verdict):
        counts = jobs.add_columns(column, func.count()).where(column.is_not(None)).group_by(column)
        stats[f"by_{column.key}"] = dict(db.execute(counts).all())
    return _OK | {"stats": stats}


@router.get("/submissions/{submission_id}")
def show_submission(request: Request, submission_id: int, organizer: ApiOrganizer, db: Db) -> Json:
    job = job_of(db, organizer, submission_id)
    detail = replies.detail(db, organizer, job, public_url(request))
    return _OK | {"submission": detail | {"deleted_at": job.submission.deleted_at}}


@router.delete("/submissions/{submission_id}")
def remove_submission(submission_id: int, organizer: ApiOrganizer, db: Db) -> Json:
    job = job_of(db, organizer, submission_id)
    if job.submission.mode is Mode.RANKED:
        results.disqualify(db, organizer, job, "Removed with popcorn-cli.")
        note = f"It is disqualified, and kept. To undo that: hotlap moderate restore {submission_id}"
    else:
        deleting.delete(db, organizer, job)
        note = "It has left its author's lists, and is kept."
    return _OK | {"submission_id": submission_id, "note": note}


@router.post("/leaderboards")
@router.post("/update-problems")
def publish(organizer: ApiOrganizer) -> None:
    raise HotlapError(
        "Hotlap reads no folder on the server and fetches no repository. From your own checkout, run "
        "`hotlap problem publish FOLDER`, which takes GPU MODE's folders as they are. "
        "`hotlap problem import` converts a whole set, and `hotlap competition create` gives it a deadline."
    )


@router.delete("/leaderboards/{slug}")
def hide_problem(slug: str, organizer: ApiOrganizer, db: Db, force: bool = False) -> Json:
    version = access.problem(db, organizer, slug := slug.lower())
    if (now := audience.of(db, slug)).competition:
        raise ConflictError(
            f"{slug} is in the competition {now.competition}. {now.text} Take it out with "
            "`hotlap competition update`, or end that with `hotlap competition end`."
        )
    if not force and db.scalar(select(exists().where(Submission.problem_id == version.problem_id))):
        raise ConflictError(f"{now.text} It has submissions. Add --force to hide it. They are kept.")
    versions.set_hidden(db, organizer, slug, True)
    note = f"{audience.of(db, slug).text} It is kept. To undo that: hotlap problem hide {slug} --undo"
    return _OK | {"leaderboard": slug, "force": force, "note": note}


@router.post("/invites")
def invitation(
    organizer: ApiOrganizer,
    db: Db,
    leaderboards: Annotated[list[str], Body(min_length=1, max_length=100)],
    count: Annotated[int, Body(ge=1)] = 1,
) -> Json:
    competition, *others = {_competition_of(db, organizer, slug) for slug in leaderboards}
    if competition is None and not others:
        raise ConflictError(
            "Only a problem in a competition with 'access: invitation' takes invitations. "
            "See `hotlap competition --help`."
        )
    if competition is None or others:
        raise HotlapError(
            "These are not in one competition, and each has its own code. Ask for one at a time."
        )
    if count > 1:
        raise HotlapError(
            "A competition has one code, which any number of people can use: leave out --count. "
            f"To admit single people, use `hotlap competition invite {competition.slug} NAME...`."
        )
    return _OK | {"codes": [competition.invitation_code], "leaderboards": board_names(competition, organizer)}


@router.get("/leaderboards/{slug}/invites")
def list_invitations(slug: str, organizer: ApiOrganizer, db: Db) -> Json:
    """Each admitted user has a code of the form COMPETITION:USER, which serves only to revoke."""
    if (competition := _competition_of(db, organizer, slug)) is None:
        return _OK | {"invites": []}
    names = {f"{competition.slug}:{name}": name for name in invitations.invited(db, competition)}
    codes = {competition.invitation_code: None} | names
    return _OK | {
        "invites": [{"code": code, "user_id": name, "user_name": name} for code, name in codes.items()]
    }


@router.delete("/invites/{code}")
def revoke(code: str, organizer: ApiOrganizer, db: Db) -> Json:
    slug, is_claimed, name = code.partition(":")
    if is_claimed:
        invitations.withdraw(db, organizer, access.competition(db, organizer, slug), name)
    else:
        invitations.renew_code(db, organizer, invitations.competition_for(db, code))
    return _OK | {"was_claimed": bool(is_claimed)}


def _competition_of(db: Session, organizer: User, slug: str) -> Competition | None:
    """None for a problem that needs no invitation."""
    competition_problem = competition_rules.find(
        db, access.problem(db, organizer, slug.lower()).manifest.slug
    )
    return (
        competition_problem.competition
        if competition_problem and competition_problem.competition.access is not Access.PUBLIC
        else None
    )
