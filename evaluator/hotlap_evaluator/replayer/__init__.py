"""Replays and times recordings, in a sandbox that runs none of the submission's host code."""
