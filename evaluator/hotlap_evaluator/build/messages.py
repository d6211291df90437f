"""Between the host and the build's sandbox. All that the sandbox says is a claim."""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from hotlap_evaluator.exchange.runner_messages import Failed
from hotlap_protocol.base import Model, Text
from hotlap_protocol.build import MAX_ARTIFACT_BYTES, MAX_ARTIFACT_FILES, Target
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.problem import Limits

MAX_LOG_CHARACTERS = 30_000
TOO_LARGE = f"What was compiled is more than {MAX_ARTIFACT_BYTES >> 20} MiB or {MAX_ARTIFACT_FILES:,} files."


class BuildOrder(Model):
    """All that a build gets to see."""

    submission: Bundle
    target: Target
    solve: str | None
    problem_code: Bundle | None
    """The problem's public code. None if the entry is not to be imported."""
    limits: Limits


class Started(Model):
    type: Literal["started"] = "started"


class Built(Model):
    type: Literal["built"] = "built"
    artifact: Bundle
    log: Text = Field(max_length=2 * MAX_LOG_CHARACTERS)


Answer = Started | Built | Failed
BUILD_ORDER = TypeAdapter(BuildOrder)
ANSWER: TypeAdapter[Answer] = TypeAdapter(Annotated[Answer, Field(discriminator="type")])
