"""Standings and submissions as CSV and JSON Lines."""
