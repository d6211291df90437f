"""Compiling a submission ahead of its run."""

from hotlap_protocol.base import Model, Seconds, Text
from hotlap_protocol.bundle import Bundle
from hotlap_protocol.hardware import DeviceKind
from hotlap_protocol.report import Report

MAX_ARTIFACT_BYTES = 64 << 20
MAX_ARTIFACT_FILES = 1000


class Target(Model):
    """What a submission is compiled for."""

    device: DeviceKind
    architecture: Text = ""
    """Such as `sm_90`. Empty for a CPU."""
    runtime: Text = ""
    """The instruction set, Python and torch of the host that loads it. A builder must have the same."""


class Build(Model):
    artifact: Bundle = Bundle(files=())
    seconds: Seconds = 0
    log: Text = ""
    """The compilers' warnings."""
    reused: bool = False
    """It came from a cache, and nothing was compiled."""
    failure: Report | None = None
    """The submission's whole report, if it did not build."""
