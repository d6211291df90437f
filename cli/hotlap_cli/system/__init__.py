"""Processes, locks, logs and the programs that Hotlap runs."""
