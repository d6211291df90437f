"""Runs a Python module under bubblewrap: no network, no host files, no privileges."""

from hotlap_evaluator.sandbox.command import Confinement
from hotlap_evaluator.sandbox.nursery import Nursery
from hotlap_evaluator.sandbox.process import Confined, Sandbox, SandboxError

__all__ = ["Confined", "Confinement", "Nursery", "Sandbox", "SandboxError"]
