"""A user's ranks, teams and history, as far as the viewer may see them."""
