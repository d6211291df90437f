"""Finds the fastest of the configurations that a submission's `hotlap.toml` declares. Runs on the host."""

from hotlap_evaluator.tuning.tuner import tune

__all__ = ["tune"]
