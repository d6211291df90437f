"""What an organizer should know about a competition's problem, before it costs someone a rank."""

from collections.abc import Sequence

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from hotlap_app.boards import visibility
from hotlap_app.jobs import blocked_reasons
from hotlap_app.models.boards import BoardEntry, Kind, Remeasurement, Result
from hotlap_app.models.competitions import CompetitionProblem
from hotlap_app.models.jobs import Job
from hotlap_app.models.moderation import IS_FAULT, IS_UNREVIEWED
from hotlap_app.models.problems import ProblemVersion
from hotlap_app.models.submissions import Submission
from hotlap_app.problems import competition_rules
from hotlap_app.problems import lookup as problems
from hotlap_app.problems.hardware import staffed
from hotlap_app.workflows.competitions import closing
from hotlap_protocol.hardware import CPU
from hotlap_protocol.report import Mode


def about(db: Session, problem: CompetitionProblem) -> list[str]:
    if (version := problems.find(db, problem.slug)) is None:
        return [f"{problem.slug} is not published yet. Publish it under that slug, or correct the slug."]
    with_worker = staffed(db)
    known = {name.lower() for name in with_worker}
    warnings = []
    for name in problem.named_hardware:
        if name.lower() != "gpu" and not version.manifest.allows(name.lower()):
            warnings.append(f"{problem.slug} does not run on {name}.")
        elif name.lower() not in {"gpu", *known} and not problem.settled_at:
            warnings.append(f"No {name} worker has joined, so nothing judges {problem.slug} there.")
    gpus = sorted(filter(version.manifest.allows, with_worker - {CPU}))
    if gpus and not (problem.named_hardware or problem.is_over) and problem.default_hardware == [CPU]:
        warnings.append(
            f"{problem.slug} runs only on {CPU}, which was all that the site had when it was first entered. "
            f"To use {', '.join(gpus)}, name the competition's hardware."
        )
    if not (
        warnings or problem.settled_at or with_worker.intersection(competition_rules.offered(db, version))
    ):
        warnings.append(f"No worker that can judge {problem.slug} has joined.")
    if not problem.settled_at:
        blocked = blocked_reasons.in_words(
            db, sorted(with_worker.intersection(competition_rules.offered(db, version)))
        )
        warnings += [f"Jobs of {problem.slug} cannot start. {words}" for words in blocked]
    if problem.settled_at and problem.final_version and problem.final_version.boards_id != version.boards_id:
        warnings.append(
            f"The final standings of {problem.slug} are of version {problem.final_version.number}. "
            f"To make them those of version {version.number}, measure again."
        )
    elif not problem.settled_at and (left := _left_behind(db, problem, version)):
        warnings.append(
            f"Ranked uploads to earlier versions of {problem.slug} do not count: there are {left:,}. "
            "A rejudge that includes earlier versions brings them in."
        )
    elif missed := _missed(db, problem):
        warnings.append(
            f"The final standings of {problem.slug} were settled without these submissions, which were "
            f"judged or restored later: {closing.listed(missed)}. To bring them in, measure again."
        )
    if other := _timed_otherwise(db, problem):
        warnings.append(
            f"The final standings of {problem.slug} were settled by an earlier timing method, and so without "
            f"these submissions: {closing.listed(other)}. To bring them in, measure again."
        )
    if lost := _lost(db, problem, version):
        warnings.append(
            f"Hotlap failed to judge these ranked uploads to {problem.slug}: {closing.listed(lost)}. "
            "Review each on its page, to judge it again or to leave it unranked."
        )
    return warnings


def _left_behind(db: Session, problem: CompetitionProblem, version: ProblemVersion) -> int:
    earlier = select(ProblemVersion.id).where(
        ProblemVersion.problem_id == version.problem_id,
        func.coalesce(ProblemVersion.continues_id, ProblemVersion.id) != version.boards_id,
    )
    uploads = select(func.count()).select_from(Job).join(Job.submission)
    return db.scalars(
        uploads.where(Job.is_current, Job.problem_version_id.in_(db.scalars(earlier).all()))
        .where(Submission.competition_id == problem.competition_id, Submission.mode == Mode.RANKED)
        .where(~Submission.by_organizer)
    ).one()


def _lost(db: Session, problem: CompetitionProblem, version: ProblemVersion) -> Sequence[int]:
    return db.scalars(
        select(Job.submission_id)
        .join(Job.evaluation)
        .join(Job.submission)
        .where(Job.is_current, IS_FAULT, IS_UNREVIEWED, *closing.competing(db, problem, version))
        .order_by(Job.submission_id)
    ).all()


def _timed_otherwise(db: Session, problem: CompetitionProblem) -> list[int]:
    """Uploads that came while a board was measured again, if an organizer did not wait for that."""
    if problem.settled_at is None or (version := problem.final_version) is None:
        return []
    results = select(Result.submission_id).filter_by(problem_version_id=version.boards_id)
    ours = results.join(Submission).where(*closing.competing(db, problem, version))
    found: set[int] = set()
    for final in closing.final_boards(db, problem):
        on_it = ours.where(Submission.hardware == final.hardware, Submission.deleted_at.is_(None))
        others = on_it.where(Result.method != final.method)
        found.update(db.scalars(others.except_(results.where(Result.method == final.method))))
    return sorted(found)


def _missed(db: Session, problem: CompetitionProblem) -> list[int]:
    """Live entries that were judged after the close, or that would have been among its leaders."""
    if problem.settled_at is None or (version := problem.final_version) is None:
        return []
    finals = {board.hardware: board for board in closing.final_boards(db, problem)}
    missed: set[int] = set()
    for live in visibility.usual_boards(visibility.boards_of(db, problem, version), Kind.LIVE):
        if not competition_rules.scores_on(problem, version, live.hardware):
            continue
        entries = select(BoardEntry.submission_id).filter_by(board_id=live.id)
        late = entries.join(Result, Result.evaluation_id == BoardEntry.evaluation_id)
        missed.update(db.scalars(late.where(Result.entered_at > problem.settled_at)))
        if final := finals.get(live.hardware):
            finalists = select(BoardEntry.submission_id).filter_by(board_id=final.id, is_remeasured=True)
            times = select(func.max(BoardEntry.score)).filter_by(board_id=live.id)
            slowest = db.scalar(times.where(BoardEntry.submission_id.in_(db.scalars(finalists).all())))
            measured = select(Remeasurement.submission_id).filter_by(board_id=final.id)
            faster = entries.where(
                BoardEntry.score < (slowest or 0), BoardEntry.submission_id.not_in(measured)
            )
            missed.update(db.scalars(faster))
    return sorted(missed)
