"""Who sees a problem, in words for organizers, and the memory of who has seen it. `access` enforces it."""

from enum import StrEnum

from pydantic import BaseModel
from sqlalchemy import select
from sqlalchemy.orm import Session

from hotlap_app.core.time_words import written
from hotlap_app.models.competitions import CompetitionProblem, Phase
from hotlap_app.models.problems import PublishedProblem
from hotlap_app.problems import competition_rules
from hotlap_protocol.competition import Access


class Viewers(StrEnum):
    EVERYONE = "everyone"
    INVITED = "invited"
    ORGANIZERS = "organizers"


class Audience(BaseModel):
    """`competition` is the one that decides, and `on_leaving` says who would see the problem without it."""

    viewers: Viewers
    competition: str | None
    text: str
    on_leaving: str | None


def of(db: Session, slug: str, *, hidden: bool | None = None) -> Audience:
    """With `hidden`, as it would be once it is hidden or shown. The problem need not be published yet."""
    published, problem = _published(db, slug), competition_rules.find(db, slug)
    if hidden is None:
        hidden = published is not None and published.is_hidden
    viewers = _viewers(problem, hidden)
    if problem is None:
        text = f"Only organizers see {slug}, since it is hidden." if hidden else f"Everyone sees {slug}."
        return Audience(viewers=viewers, competition=None, text=text, on_leaving=None)
    competition = problem.competition
    name = f"the competition {competition.title} ({competition.slug})"
    if problem.opens and viewers is Viewers.ORGANIZERS:
        admitted = "everyone" if competition.access is Access.PUBLIC else "those invited"
        opens = written(problem.opens, competition.timezone)
        text = f"Only organizers see {slug}, until {name} opens it to {admitted} at {opens}."
    elif viewers is Viewers.INVITED:
        text = f"Only organizers and those invited to {name} see {slug}."
    else:
        text = f"Everyone sees {slug}, since {name} has opened it."
    stays_public = not hidden and (viewers is Viewers.EVERYONE or _was_public(published))
    on_leaving = (
        f"If it leaves the competition, {'everyone sees' if stays_public else 'only organizers see'} it."
    )
    return Audience(viewers=viewers, competition=competition.slug, text=text, on_leaving=on_leaving)


def remember(db: Session, *slugs: str) -> None:
    """Note who sees the current versions. Call it before a change of the version, or of who sees it."""
    for slug in sorted(set(slugs)):
        if (published := _published(db, slug)) is None or not published.current_version:
            continue
        viewers = _viewers(competition_rules.find(db, slug), published.is_hidden)
        if viewers is not Viewers.ORGANIZERS:
            published.shown_versions = sorted({*published.shown_versions, published.current_version})
        if viewers is Viewers.EVERYONE:
            published.public_version = published.current_version
    db.flush()


def hide_unless_it_was_public(db: Session, slug: str) -> None:
    """For a problem that leaves its competition, after `remember`. No version becomes public that way."""
    if (published := _published(db, slug)) is not None and not _was_public(published):
        published.is_hidden = True


def _viewers(problem: CompetitionProblem | None, hidden: bool) -> Viewers:
    if problem is None:
        return Viewers.ORGANIZERS if hidden else Viewers.EVERYONE
    if problem.phase is Phase.UPCOMING:
        return Viewers.ORGANIZERS
    return Viewers.EVERYONE if problem.competition.access is Access.PUBLIC else Viewers.INVITED


def _was_public(published: PublishedProblem | None) -> bool:
    return published is not None and published.public_version == published.current_version


def _published(db: Session, slug: str) -> PublishedProblem | None:
    named = select(PublishedProblem).where(PublishedProblem.slug == slug)
    return db.scalar(named.execution_options(populate_existing=True))
