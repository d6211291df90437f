"""`hotlap backup` and `hotlap restore`."""
