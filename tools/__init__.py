"""Programs for maintainers, which do not ship in the wheel."""
