"""Judging submissions again, against a version that competitors get only once that is applied."""
