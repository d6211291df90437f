"""What one call asked of the GPU. The runner writes it, so every part is bounded."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hotlap_evaluator.exchange.ranges import Range, Size
from hotlap_protocol.base import Model

MAX_STEPS = 20_000
MAX_RANGES = 4096
MAX_VARIABLES = 4096
MAX_ARGUMENT_BYTES = 1 << 15
MAX_CUBIN_BYTES = 1 << 30
"""Of all the cubins of one recording."""
MAX_UPLOAD_BYTES = 4 << 20
"""Of all the copies from the host in one call."""
MAX_VARIABLE_BYTES = 16 << 20
"""Of all the variables that are not zero."""

COOPERATIVE, CLUSTER, CLUSTER_POLICY, PROGRAMMATIC, PREFERRED_CLUSTER, CARVEOUT = 2, 4, 5, 6, 11, 14
LAUNCH_ATTRIBUTES = (COOPERATIVE, CLUSTER, CLUSTER_POLICY, PROGRAMMATIC, PREFERRED_CLUSTER, CARVEOUT)
"""Of `CUlaunchAttributeID`, those that are plain numbers and bear on how a kernel runs."""
MAX_SHARED_MEMORY = 8
FUNCTION_ATTRIBUTES = (MAX_SHARED_MEMORY, 9, 14, 11, 12, 13, 15)
"""Of `CUfunction_attribute`, those that a program can set: the carveout and the cluster's follow."""

_Word = Annotated[int, Field(ge=0, lt=1 << 32)]
_Count = Annotated[int, Field(gt=0, lt=1 << 48)]
_Name = Annotated[str, Field(min_length=1, max_length=1 << 16, pattern="^[^\x00]*$")]


class Kernel(Model):
    cubin: _Word
    """Its place in `Recording.cubins`."""
    name: _Name
    attributes: dict[int, _Word]
    cache_config: Literal[0, 1, 2, 3] = 0


class Launch(Model):
    type: Literal["launch"] = "launch"
    kernel: _Word
    """Its place in `Recording.kernels`."""
    grid: tuple[_Word, _Word, _Word]
    block: tuple[_Word, _Word, _Word]
    shared_bytes: _Word
    arguments: bytes = Field(max_length=MAX_ARGUMENT_BYTES)
    attributes: dict[int, tuple[_Word, _Word, _Word]] = {}


class Rows(Model):
    """`height` runs of `width` bytes, each `pitch` after the last."""

    start: Size
    width: _Count
    height: _Count = 1
    pitch: Size = 0

    @property
    def range(self) -> Range:
        return Range(self.start, self.pitch * (self.height - 1) + self.width)


class Copy(Model):
    type: Literal["copy"] = "copy"
    target: Rows
    source: Size
    source_pitch: Size = 0


class Upload(Model):
    type: Literal["upload"] = "upload"
    target: Size
    content: bytes = Field(min_length=1, max_length=MAX_UPLOAD_BYTES)


class Fill(Model):
    type: Literal["fill"] = "fill"
    target: Rows
    value: _Word
    value_bytes: Literal[1, 2, 4]


Action = Launch | Copy | Upload | Fill


class Step(Model):
    action: Action = Field(discriminator="type")
    after: tuple[_Word, ...] = Field(max_length=1024)
    """The earlier steps that it waits for."""


class Variable(Model):
    """A `__device__` or `__constant__` variable, as it was before the call."""

    cubin: _Word
    name: _Name
    range: Range
    content: bytes
    """Empty for all zeros."""


class Recording(Model):
    cubins: tuple[_Count, ...] = Field(max_length=MAX_STEPS)
    """Their sizes. They lie one after the other in a file."""
    kernels: tuple[Kernel, ...] = Field(max_length=MAX_STEPS)
    variables: tuple[Variable, ...] = Field(max_length=MAX_VARIABLES)
    steps: tuple[Step, ...] = Field(max_length=MAX_STEPS)
    saved: tuple[Range, ...] = Field(max_length=MAX_RANGES)
    """What was allocated before the call. The contents lie one after the other in the region `saved`."""
    scratch: tuple[Range, ...] = Field(max_length=MAX_RANGES)
    """What was allocated during the call."""

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        actions = [step.action for step in self.steps]
        launches = [action for action in actions if isinstance(action, Launch)]
        parts: list[Kernel | Variable] = [*self.kernels, *self.variables]
        faults = {
            "a step waits for a later one": any(
                earlier >= index for index, step in enumerate(self.steps) for earlier in step.after
            ),
            "a cubin is missing": any(part.cubin >= len(self.cubins) for part in parts),
            "a kernel is missing": any(launch.kernel >= len(self.kernels) for launch in launches),
            "an attribute is unknown": any(
                launch.attributes.keys() - LAUNCH_ATTRIBUTES for launch in launches
            )
            or any(kernel.attributes.keys() - FUNCTION_ATTRIBUTES for kernel in self.kernels),
            "a variable's content has another size": any(
                len(variable.content) not in (0, variable.range.size) for variable in self.variables
            ),
            "it is too large": sum(self.cubins) > MAX_CUBIN_BYTES
            or sum(len(action.content) for action in actions if isinstance(action, Upload)) > MAX_UPLOAD_BYTES
            or sum(len(variable.content) for variable in self.variables) > MAX_VARIABLE_BYTES,
        }
        if found := [fault for fault, applies in faults.items() if applies]:
            raise ValueError(found[0])
        return self
