"""Judges a submission against a problem, with no database or broker."""
