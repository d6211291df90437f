"""The submissions that a problem offers to begin from."""
