"""Names of hardware types. Each has its own queue and its own boards."""

from typing import Annotated, Literal

from pydantic import StringConstraints

CPU = "cpu"
ANY_GPU = "gpu"
"""In a problem's `hardware` list: every GPU type that has a worker."""

HardwareName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,39}$")]
DeviceKind = Literal["cpu", "cuda"]


def device_kind(hardware: str) -> DeviceKind:
    return "cpu" if hardware == CPU else "cuda"
