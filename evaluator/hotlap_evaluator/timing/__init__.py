"""Which cases are run, and how their calls become samples and a score."""
