"""Calls that are recorded in the runner, and then replayed and timed in the replayer."""
