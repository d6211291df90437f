"""Rate limits that hold across site processes."""
