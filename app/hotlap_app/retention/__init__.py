"""Bounds on what the database keeps only for a while. Submissions and results are never deleted."""
