"""What competitors upload, and what they are shown about it."""
