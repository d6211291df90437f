"""The site under load, with a large database. See docs/capacity.md."""
