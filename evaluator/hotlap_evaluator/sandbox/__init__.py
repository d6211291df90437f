"""Runs a Python module under bubblewrap: no network, no host files, no privileges."""

from hotlap_evaluator.sandbox.command import Confinement
from hotlap_evaluator.sandbox.process import Sandbox, SandboxError

__all__ = ["Confinement", "Sandbox", "SandboxError"]
