"""Calls that run in the runner, timed by the judge's clock."""
