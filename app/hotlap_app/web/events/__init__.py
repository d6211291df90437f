"""Telling open pages and programs of changes, as server-sent events."""
