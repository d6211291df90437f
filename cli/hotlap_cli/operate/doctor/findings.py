"""What a check finds, and the findings that more than one kind of host has."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from hotlap_protocol.replies.status import SiteStatus, WorkerState

_CLOCK_WARNS_SECONDS, _CLOCK_FAILS_SECONDS = 5, 300
"""Past the second, the site refuses Discord's signatures."""


@dataclass(frozen=True)
class Finding:
    check: str
    state: Literal["ok", "warning", "failed", "skipped"]
    detail: str
    remedy: str | None = None


Findings = Iterator[Finding]


def ok(check: str, detail: str) -> Finding:
    return Finding(check, "ok", detail)


def skipped(check: str, detail: str) -> Finding:
    return Finding(check, "skipped", detail)


def warning(check: str, detail: str, remedy: str) -> Finding:
    return Finding(check, "warning", detail, remedy)


def failed(check: str, detail: str, remedy: str) -> Finding:
    return Finding(check, "failed", detail, remedy)


def clock(theirs: datetime, whose: str) -> Finding:
    ahead = (datetime.now(UTC) - theirs).total_seconds()
    if abs(ahead) < _CLOCK_WARNS_SECONDS:
        return ok("clock", f"It agrees with {whose}.")
    return (warning if abs(ahead) < _CLOCK_FAILS_SECONDS else failed)(
        "clock",
        f"It is {abs(ahead):,.0f} s {'ahead of' if ahead > 0 else 'behind'} {whose}.",
        "Keep time by NTP on both machines: timedatectl set-ntp true",
    )


def workers(status: SiteStatus, *, is_ours: bool) -> Findings:
    """On the site's own host, jobs that no worker can start are a failure."""
    remedy = "Start `hotlap worker` on such a host, and see /status." if is_ours else "Tell an organizer."
    if not status.hardware:
        yield warning("workers", "None has joined.", remedy)
    for one in status.hardware:
        summary = f"{one.hardware}: {one.workers.live} live, {one.queued:,} queued."
        if one.stall is None:
            yield ok("workers", summary)
        elif one.workers.live:
            yield warning(
                "workers", f"{summary} {one.stall.message}", "An organizer can change that under /organize."
            )
        else:
            yield (failed if is_ours and one.queued else warning)(
                "workers", f"{summary} {one.stall.message}", remedy
            )
    for worker in status.workers or ():
        if worker.state is WorkerState.SET_ASIDE:
            detail = f"{worker.name} is set aside. {worker.reason}"
            yield warning("workers", detail, "Run `hotlap doctor` on its host.")
