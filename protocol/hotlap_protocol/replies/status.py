"""How a site is doing."""

from pydantic import Field

from hotlap_protocol.base import Model


class Check(Model):
    ok: bool
    required: bool = Field(description="Whether the process is unready without it")
    detail: str


class Readiness(Model):
    ready: bool
    checks: dict[str, Check] = Field(description="`database`, `schema`, `broker` and `sweep`")
