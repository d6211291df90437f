"""The `hotlap` command."""
