"""Times a problem's `cpu_baseline` in a process beside the judge."""
