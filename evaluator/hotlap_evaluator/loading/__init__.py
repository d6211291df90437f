"""Loads a submission's files, in the same way for the build and for the run."""
