"""Between the judge and the runner. All that the runner says is a claim."""

from typing import Annotated, Literal

from pydantic import Field, TypeAdapter

from hotlap_protocol.base import Model, Text
from hotlap_protocol.build import Target
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.hardware import DeviceKind
from hotlap_protocol.problem import Limits
from hotlap_protocol.report import Download, Launch

MAX_CLAIM_BYTES = 1 << 20
MAX_FILES_CLAIM_BYTES = 64 << 20
"""For the two answers that carry files."""
MAX_DOWNLOAD_BYTES = 12 << 20
MAX_LAUNCHES = 500
LOAN_SLOTS = 64
Region = Literal["inputs", "host_inputs", "outbox"]
"""`host_inputs` holds the CPU tensors of a GPU problem; `outbox` the outputs that were made elsewhere."""


def place_of(region: Region, device: DeviceKind) -> DeviceKind:
    return "cpu" if region == "host_inputs" else device


class Attach(Model):
    """Take the device. The control page's descriptor follows."""

    type: Literal["attach"] = "attach"


class Share(Model):
    """Replace a region. Its descriptor follows."""

    type: Literal["share"] = "share"
    region: Region
    size: int


class Load(Model):
    type: Literal["load"] = "load"
    submission: Bundle
    problem_code: Bundle
    limits: Limits
    target: Target
    artifact: Bundle
    jit_cache: Bundle = Bundle(files=())
    solve: str | None
    interface: str = "hotlap"


class Bind(Model):
    """The inputs now have this layout and hold decoys: run `prepare`."""

    type: Literal["bind"] = "bind"
    layout: bytes
    params: dict[str, int | float] = {}
    """The case's numbers, by name, for `solve` and for launch geometry."""


class Call(Model):
    type: Literal["call"] = "call"
    number: int
    gated: bool
    profiled: bool = False


class Profile(Model):
    """Report on the last profiled call, or else on the whole run, whose last inputs are in place."""

    type: Literal["profile"] = "profile"
    whole_run: bool


class Pack(Model):
    """Send what was compiled on the fly."""

    type: Literal["pack"] = "pack"


_Size = Annotated[int, Field(ge=0, lt=1 << 48)]
OutputRegion = Literal["inputs", "outbox"] | int
"""A number names an extent on the control page. Offsets then count from the start of its loan."""


class TensorClaim(Model):
    type: Literal["tensor"] = "tensor"
    region: OutputRegion
    offset: _Size
    dtype: str = Field(max_length=40)
    shape: tuple[_Size, ...] = Field(max_length=32)
    stride: tuple[_Size, ...] = Field(max_length=32)
    device: DeviceKind
    """Where the submission had it."""


class ValueClaim(Model):
    type: Literal["value"] = "value"
    value: bool | int | float | str | None


class SequenceClaim(Model):
    type: Literal["tuple", "list"]
    items: tuple["OutputClaim", ...]


class MappingClaim(Model):
    type: Literal["dict"] = "dict"
    items: tuple[tuple[int | str, "OutputClaim"], ...]


OutputClaim = Annotated[TensorClaim | ValueClaim | SequenceClaim | MappingClaim, Field(discriminator="type")]


class Ready(Model):
    """The answer to the orders that have none of their own."""

    type: Literal["ready"] = "ready"
    prepares: bool = False


class Armed(Model):
    """An ungated call waits for its inputs."""

    type: Literal["armed"] = "armed"


class Returned(Model):
    """The submission's function has returned, and all that follows it is queued.

    The judge's window stays open until this has come, or an answer could be chosen off the clock.
    """

    type: Literal["returned"] = "returned"
    output: OutputClaim


class Lend(Model):
    """Replace a loan with blocks of these sizes, or with nothing. Their descriptors follow one by one."""

    type: Literal["lend"] = "lend"
    slot: int = Field(ge=0, lt=LOAN_SLOTS)
    sizes: tuple[Annotated[int, Field(gt=0, lt=1 << 40)], ...] = Field(max_length=1 << 14)


class Finished(Model):
    type: Literal["finished"] = "finished"
    seconds: float = Field(gt=0, lt=1e6, allow_inf_nan=False)
    misread: bool = False
    """The loan that the output was said to lie in had lapsed, so the call has to be made again."""


class Profiled(Model):
    type: Literal["profiled"] = "profiled"
    launches: tuple[Launch, ...] = Field(max_length=MAX_LAUNCHES)
    downloads: tuple[Download, ...] = Field(max_length=200)
    notes: tuple[Annotated[Text, Field(max_length=2_000)], ...] = Field(max_length=200)


class Packed(Model):
    type: Literal["packed"] = "packed"
    jit_cache: Bundle


FailureVerdict = Literal["compile_error", "runtime_error", "wrong_answer", "resource_limit", "rule_violation"]


class Failed(Model):
    type: Literal["failed"] = "failed"
    verdict: FailureVerdict
    message: Text = Field(max_length=5_000)
    traceback: Text = Field(max_length=40_000)
    shortage: Text | None = Field(default=None, max_length=2_000)


Order = Attach | Share | Load | Bind | Call | Profile | Pack
Claim = Ready | Armed | Returned | Lend | Finished | Profiled | Packed | Failed
ORDER: TypeAdapter[Order] = TypeAdapter(Annotated[Order, Field(discriminator="type")])
CLAIM: TypeAdapter[Claim] = TypeAdapter(Annotated[Claim, Field(discriminator="type")])
