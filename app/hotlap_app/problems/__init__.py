"""Published problems and their immutable versions."""
