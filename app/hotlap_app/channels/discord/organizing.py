"""The organizers' commands. Hotlap's role decides who may use them, and Discord's roles do not."""

import re

from hotlap_app.accounts import identities
from hotlap_app.channels.discord.context import Context
from hotlap_app.channels.discord.messages import plain
from hotlap_app.core.errors import HotlapError, NotFoundError, quote
from hotlap_app.models.accounts import Provider
from hotlap_app.models.pauses import Activity
from hotlap_app.workflows import pausing
from hotlap_app.workflows.moderation import results, users
from hotlap_app.workflows.submissions.accepting import job_of

_MENTION = re.compile(r"<@!?([0-9]{1,20})>")
_PAUSED = {
    Activity.INTAKE: "Submissions are paused on every channel. Those in the queue still run.",
    Activity.DISPATCH: "Judging is paused. Jobs in progress finish, and uploads are still taken.",
}
_RESUMED = {Activity.INTAKE: "Submissions are open.", Activity.DISPATCH: "Judging goes on."}


def pause(context: Context) -> str:
    pausing.pause(context.db, context.organizer(), activity := _activity(context), context.text("reason"))
    return _PAUSED[activity]


def resume(context: Context) -> str:
    pausing.resume(context.db, context.organizer(), activity := _activity(context))
    return _RESUMED[activity]


def ban(context: Context) -> str:
    user = users.ban(context.db, context.organizer(), _name(context), context.text("reason"))
    return f"**{plain(user.name)}** is banned, and off every board."


def unban(context: Context) -> str:
    user = users.unban(context.db, context.organizer(), _name(context), context.text("reason"))
    return f"**{plain(user.name)}** is no longer banned."


def disqualify(context: Context) -> str:
    organizer = context.organizer()
    job = job_of(context.db, organizer, context.number("submission_id") or 0)
    results.disqualify(context.db, organizer, job, context.text("reason"))
    return f"Submission {job.submission_id} of **{plain(job.submission.user.name)}** is disqualified."


def restore(context: Context) -> str:
    organizer = context.organizer()
    job = job_of(context.db, organizer, context.number("submission_id") or 0)
    results.restore(context.db, organizer, job, context.text("reason"))
    return f"Submission {job.submission_id} of **{plain(job.submission.user.name)}** counts again."


def user_names(context: Context) -> list[str]:
    viewer = context.viewer()
    if viewer is None or not viewer.is_organizer:
        return []
    return [user.name for user in users.search(context.db, context.text("user"), limit=100)]


def activity_names(context: Context) -> list[str]:
    return list(_PAUSED)


def _activity(context: Context) -> Activity:
    if (typed := context.text("what").strip().lower() or Activity.INTAKE) not in _PAUSED:
        raise HotlapError(f"'what' must be {' or '.join(_PAUSED)}, not {quote(typed)}.")
    return Activity(typed)


def _name(context: Context) -> str:
    if (mention := _MENTION.fullmatch(context.text("user"))) is None:
        return context.text("user")
    if user := identities.find(context.db, Provider.DISCORD, mention[1]):
        return user.name
    raise NotFoundError("That Discord user has no account on Hotlap.")
