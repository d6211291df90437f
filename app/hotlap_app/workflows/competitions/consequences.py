"""What an organizer must confirm before a competition gets new settings."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement, exists, func, select
from sqlalchemy.orm import Session

from hotlap_app.core.confirmation import Consequence
from hotlap_app.core.time_words import written
from hotlap_app.models.accounts import User
from hotlap_app.models.boards import BoardEntry
from hotlap_app.models.competitions import Competition, CompetitionProblem, Phase, covers
from hotlap_app.models.problems import PublishedProblem
from hotlap_app.models.submissions import Submission, is_in_time
from hotlap_app.problems import audience
from hotlap_app.workflows.competitions import closing, invitations
from hotlap_protocol.competition import Access, CompetitionSpec, ProblemSpec
from hotlap_protocol.report import Mode


def of(
    db: Session, competition: Competition | None, spec: CompetitionSpec, hardware: Mapping[str, Sequence[str]]
) -> Iterator[Consequence]:
    """`competition` is None for a new one. `hardware` has what each problem will run on."""
    now = db.scalars(select(func.now())).one()
    before = {problem.slug: problem for problem in competition.problems} if competition else {}
    wanted = {problem.slug: problem for problem in spec.problems}
    yield from _of_deadlines(db, before, spec, now)
    yield from _of_openings(before, spec, now)
    for slug in wanted:
        if slug not in before and (count := sum(_uploads(db, slug, None).values())):
            yield Consequence(
                f"join:{slug}",
                f"{slug} has {_ranked(count)} already. The competition begins with empty boards for it, and "
                "the present ones are kept as its open boards.",
            )
    for slug, problem in before.items():
        if slug not in wanted:
            yield from _of_leaving(db, problem)
        elif list(hardware[slug]) != problem.hardware:
            yield from _of_hardware(db, problem, hardware[slug])
        if not (slug in wanted and closes_alike(problem, wanted[slug], spec)):
            yield from of_reopening(db, problem)
    if competition is not None:
        yield from _of_zone(competition, spec)
        named = {name.strip().lower() for name in spec.invited}
        for name in invitations.withdrawn(db, competition):
            if name.lower() in named:
                yield Consequence(f"invite:{name}", f"{name}'s invitation was withdrawn, and this renews it.")


def of_reopening(db: Session, problem: CompetitionProblem) -> Iterator[Consequence]:
    if _has_final_entries(db, problem):
        text = f"The standings of {problem.slug} are final, and this change would discard them."
        boards = [board.id for board in closing.final_boards(db, problem)]
        deleted = (
            BoardEntry.board_id.in_(boards),
            BoardEntry.user_id == User.id,
            User.deleted_at.is_not(None),
        )
        if db.scalar(select(exists().where(*deleted))):
            text += " They have an entry of a deleted account, which would not return."
        yield Consequence(f"final:{problem.slug}", text, "already_final")


def closes_alike(problem: CompetitionProblem, wanted: ProblemSpec, spec: CompetitionSpec) -> bool:
    same_hardware = set(problem.named_hardware) == set(wanted.hardware or spec.hardware)
    return same_hardware and problem.deadline == (wanted.deadline or spec.deadline)


def _of_deadlines(
    db: Session, before: Mapping[str, CompetitionProblem], spec: CompetitionSpec, now: datetime
) -> Iterator[Consequence]:
    passed: dict[datetime, list[str]] = defaultdict(list)
    for problem in spec.problems:
        deadline, old = problem.deadline or spec.deadline, before.get(problem.slug)
        if deadline and deadline <= now and (old is None or old.deadline != deadline):
            passed[deadline].append(problem.slug)
    for deadline, slugs in passed.items():
        late = sum(
            sum(_competing(db, before[slug], ~is_in_time(deadline)).values())
            for slug in slugs
            if slug in before
        )
        yield Consequence(
            f"deadline:{deadline.isoformat()}:{','.join(slugs)}",
            f"The deadline {written(deadline, spec.timezone)} has passed. That closes {', '.join(slugs)} at "
            "once, and makes the standings final."
            + (f" Later uploads become practice, which takes out {_ranked(late)}." if late else ""),
        )


def _of_openings(
    before: Mapping[str, CompetitionProblem], spec: CompetitionSpec, now: datetime
) -> Iterator[Consequence]:
    opened: list[str] = []
    hidden: list[str] = []
    for problem in spec.problems:
        if old := before.get(problem.slug):
            is_upcoming = now < (problem.opens or spec.opens or now)
            if is_upcoming != (old.phase is Phase.UPCOMING):
                (hidden if is_upcoming else opened).append(problem.slug)
    if opened:
        admitted = "everyone" if spec.access is Access.PUBLIC else "those invited"
        yield Consequence(
            f"open:{','.join(opened)}", f"This opens {', '.join(opened)} to {admitted} at once."
        )
    if hidden:
        text = f"This hides {', '.join(hidden)} from competitors again, until the new opening."
        yield Consequence(f"hide:{','.join(hidden)}", text)


def _of_leaving(db: Session, problem: CompetitionProblem) -> Iterator[Consequence]:
    if count := sum(_competing(db, problem).values()):
        yield Consequence(
            f"leave:{problem.slug}",
            f"{problem.slug} has {_ranked(count)}. Taking it out removes its boards and its points from the "
            f"standings, until you put it back. {audience.of(db, problem.slug).on_leaving}",
        )


def _of_hardware(db: Session, problem: CompetitionProblem, hardware: Sequence[str]) -> Iterator[Consequence]:
    for name, count in _competing(db, problem).items():
        if problem.allows(name) and not covers(hardware, name):
            yield Consequence(
                f"hardware:{problem.slug}:{name}",
                f"{problem.slug} has {_ranked(count)} on {name}. That board no longer earns points.",
            )


def _of_zone(competition: Competition, spec: CompetitionSpec) -> Iterator[Consequence]:
    """A file's times are read in its zone, so a new zone alone moves them."""
    old_zone, new_zone = (ZoneInfo(zone or "UTC") for zone in (competition.timezone, spec.timezone))
    wanted = {problem.slug: problem for problem in spec.problems}
    moves: dict[str, None] = {}
    for problem in competition.problems:
        for name in ("opens", "freeze", "deadline") if problem.slug in wanted else ():
            old, new = getattr(problem, name), getattr(wanted[problem.slug], name) or getattr(spec, name)
            if old and new and old != new and _clock(old, old_zone) == _clock(new, new_zone):
                moves[f"'{name}' from {written(old, spec.timezone)} to {written(new, spec.timezone)}"] = None
    if moves:
        yield Consequence(
            f"zone:{new_zone}",
            f"In the new time zone, the same clock times move {', and '.join(moves)}. To keep the moments, "
            "write them as they are in that zone, or with their offsets.",
        )


def _clock(at: datetime, zone: ZoneInfo) -> datetime:
    return at.astimezone(zone).replace(tzinfo=None)


def _has_final_entries(db: Session, problem: CompetitionProblem) -> bool:
    boards = [board.id for board in closing.final_boards(db, problem)] if problem.settled_at else []
    return bool(boards and db.scalar(select(exists().where(BoardEntry.board_id.in_(boards)))))


def _competing(db: Session, problem: CompetitionProblem, *more: ColumnElement[bool]) -> dict[str, int]:
    return _uploads(db, problem.slug, problem.competition_id, is_in_time(problem.deadline), *more)


def _uploads(
    db: Session, slug: str, competition_id: int | None, *more: ColumnElement[bool]
) -> dict[str, int]:
    """Competitors' ranked ones, counted by hardware."""
    counts = (
        select(Submission.hardware, func.count())
        .join(PublishedProblem, PublishedProblem.id == Submission.problem_id)
        .where(PublishedProblem.slug == slug, Submission.competition_id == competition_id)
        .where(Submission.mode == Mode.RANKED, ~Submission.by_organizer, *more)
    )
    return dict(db.execute(counts.group_by(Submission.hardware).order_by(Submission.hardware)).all())


def _ranked(count: int) -> str:
    return f"{count:,} ranked submission{'s' * (count != 1)}"
