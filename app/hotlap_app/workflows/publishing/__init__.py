"""How an organizer brings a problem onto a running site: a draft, its check, and then a version."""
