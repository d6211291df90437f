"""Comparing two submissions: their times and their sources."""
