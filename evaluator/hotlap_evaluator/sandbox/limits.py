"""Why the host ends a sandbox early."""

from hotlap_evaluator.sandbox.process import Usage
from hotlap_protocol.problem import Limits


class EvaluationCancelledError(Exception):
    """The caller set the `cancel` event."""


def exceeded(usage: Usage, limits: Limits) -> str | None:
    if usage.processes > limits.processes:
        return f"The submission ran more than {limits.processes} processes."
    if usage.memory_bytes > limits.memory_mb << 20:
        return f"The submission used more than {limits.memory_mb:,} MiB of memory."
    if usage.disk_bytes > limits.disk_mb << 20:
        return f"The submission wrote more than {limits.disk_mb:,} MiB of files."
    if usage.output_bytes > limits.output_mb * 2**20:
        return f"The submission printed more than {limits.output_mb:g} MiB."
    return None
