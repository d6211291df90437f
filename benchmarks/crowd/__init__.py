"""A large competition and its readers, for the load benchmark and the drill."""
