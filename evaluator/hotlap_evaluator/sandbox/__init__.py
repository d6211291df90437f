"""Runs a Python module under bubblewrap: no network, no host files, no privileges."""

from hotlap_evaluator.sandbox.command import Confinement
from hotlap_evaluator.sandbox.fork_server import ForkServer
from hotlap_evaluator.sandbox.process import Confined, Sandbox, SandboxError

__all__ = ["Confined", "Confinement", "ForkServer", "Sandbox", "SandboxError"]
