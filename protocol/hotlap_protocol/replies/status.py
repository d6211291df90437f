"""How a site is doing."""

from datetime import datetime
from enum import StrEnum

from pydantic import Field

from hotlap_protocol.base import Model
from hotlap_protocol.replies.quotas import Meter
from hotlap_protocol.replies.submissions import BlockedReason


class Check(Model):
    ok: bool
    required: bool = Field(description="Whether the process is unready without it")
    detail: str


class Readiness(Model):
    ready: bool
    checks: dict[str, Check] = Field(
        description="`database`, `schema`, `broker`, `sweep`, and perhaps `disk`"
    )


class WorkerState(StrEnum):
    IDLE = "idle"
    BUSY = "busy"
    OFFLINE = "offline"
    """It has stopped, or has not called within a lease."""
    SET_ASIDE = "set_aside"
    REVOKED = "revoked"


class WorkerCounts(Model):
    idle: int = 0
    busy: int = 0
    offline: int = 0
    set_aside: int = 0

    @property
    def live(self) -> int:
        return self.idle + self.busy


class HardwareStatus(Model):
    hardware: str
    queued: int = Field(description="Submissions, checks and a close's runs that wait")
    background: int = Field(description="Rejudges that wait behind those")
    building: int
    running: int
    oldest_wait: float = Field(description="The age of the oldest of `queued`, or 0")
    workers: WorkerCounts
    stall: BlockedReason | None = Field(description="Why no job starts, if none does")


class WorkerStatus(Model):
    name: str
    state: WorkerState
    hardware: str | None = Field(description="Null for a builder, and before its first start")
    is_builder: bool
    model: str | None
    reason: str | None = Field(description="Why it is set aside")
    last_seen_at: datetime | None
    job_id: int | None
    submission_id: int | None


class WorkerIdentity(Model):
    name: str
    set_aside: dict[str, str] = Field(description="The reasons, for it or for those of its slots that are")


class PauseStatus(Model):
    activity: str
    notice: str
    since: datetime


class SiteStatus(Model):
    hardware: list[HardwareStatus]
    builders: WorkerCounts
    pauses: list[PauseStatus]
    budget: Meter | None = Field(default=None, description="Today's GPU seconds, for organizers")
    workers: list[WorkerStatus] | None = Field(default=None, description="For organizers")
