"""Between the judge and the process that times the CPU baseline."""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from hotlap_evaluator.exchange.host_messages import BaselineTimed, Concluded
from hotlap_protocol.base import Model


class TimeBaseline(Model):
    type: Literal["time_baseline"] = "time_baseline"
    index: int
    """The case's place in the plan."""
    inputs: str
    """A file with a pickle of the layout and each region's bytes."""


REQUEST = TypeAdapter(TimeBaseline)
ANSWER: TypeAdapter[BaselineTimed | Concluded] = TypeAdapter(
    Annotated[BaselineTimed | Concluded, Field(discriminator="type")]
)
